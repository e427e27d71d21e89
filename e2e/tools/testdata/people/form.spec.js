const { test } = require('@playwright/test');

test('form', ({ page }) => page.goto('http://localhost:3000/'));
