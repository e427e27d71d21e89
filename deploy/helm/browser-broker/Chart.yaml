apiVersion: v2
name: browser-broker
description: Shares browsers between many workers, each in isolated contexts of its own
type: application
version: 0.1.0
appVersion: v0.1.0
keywords: [browser, chromium, playwright, puppeteer, testing]
