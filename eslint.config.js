const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  { ignores: ['.tools/', 'bin/', 'dist/', '**/test-results/'] },
  js.configs.recommended,
  {
    languageOptions: { sourceType: 'commonjs', globals: globals.node },
    rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' },
  },
  { files: ['broker/recycle/*.js', 'internal/{observe/activity,feature/clipboard,feature/files,feature/orientation,feature/profiles}/*.js'], languageOptions: { sourceType: 'script', globals: globals.browser } },
  { files: ['**/*.mjs'], languageOptions: { sourceType: 'module' } },
  {
    files: ['internal/feature/extension/unpacked/**'],
    languageOptions: { sourceType: 'module', globals: { ...globals.browser, ...globals.webextensions } },
  },
  { files: ['internal/feature/web/static/**'], languageOptions: { sourceType: 'module', globals: globals.browser } },
  // Test scripts pass functions to pages, and some are served to a browser.
  { files: ['**/testdata/**'], languageOptions: { globals: { ...globals.browser, ...globals.serviceworker } } },
];
