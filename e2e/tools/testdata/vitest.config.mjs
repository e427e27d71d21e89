import { playwright } from '@vitest/browser-playwright';

export default { test: { include: ['vitest.spec.mjs'], browser: { enabled: true, provider: playwright(), instances: [{ browser: 'chromium' }] } } };
