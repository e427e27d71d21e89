// The test of each page, for either client.

/** @typedef {import('playwright-core').Page | import('puppeteer-core').Page} Page */
/** @typedef {['fill' | 'click' | 'see', string, string?]} Step */

/** @type {Step[]} */
const form = [['fill', '#text', 'typed'], ['click', 'button'], ['see', 'output', 'typed']];

/** @type {Step[]} */
const app = [
  ['fill', '#search', 'lamp'], ['see', '#count', '10 shown'], ['click', '#product-10'], ['click', '#product-30'], ['click', '#to-order'],
  ['fill', '#name', 'Ann'], ['click', '#order'], ['click', '#confirm'], ['see', '#done', '2 for Ann by post'],
];

/**
 * @param {Page} page
 * @param {Step} step
 */
async function take(page, [action, selector, text = '']) {
  if ('getByText' in page) {
    const element = page.locator(selector);
    return action === 'see' ? element.filter({ hasText: text }).waitFor() : action === 'fill' ? element.fill(text) : element.click();
  }
  const element = page.locator(action === 'see' ? `${selector}::-p-text(${text})` : selector);
  return action === 'see' ? element.wait() : action === 'fill' ? element.fill(text) : element.click();
}

/**
 * @param {Page} page
 * @param {string} url
 */
exports.runTest = async (page, url) => {
  page.setDefaultTimeout(0); // 64 workers on a small machine take long
  await page.goto(url);
  for (const step of url.includes('/app') ? app : form) await take(page, step);
};
