// The test of the page `form`, in a WebDriver session of its own.
const assert = require('node:assert/strict');

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
async function call(method, path, body) {
  const response = await fetch(process.env.BENCH_SERVER + path, { method, body: JSON.stringify(body) });
  const { value } = await response.json();
  assert.ok(response.ok, value?.message);
  return value;
}

/**
 * @param {string} url
 * @param {string | undefined} binary
 */
exports.runSession = async (url, binary) => {
  const options = { binary, args: ['--headless=new', '--no-sandbox', '--disable-background-networking'] };
  const { sessionId } = await call('POST', '/session', { capabilities: { alwaysMatch: { 'goog:chromeOptions': options } } });
  const session = `/session/${sessionId}`;
  /** @param {string} value */
  const find = async value => {
    const found = await call('POST', `${session}/element`, { using: 'css selector', value });
    return `${session}/element/${Object.values(found)[0]}`;
  };
  await call('POST', `${session}/url`, { url });
  await call('POST', `${await find('#text')}/value`, { text: 'typed' });
  await call('POST', `${await find('button')}/click`, {});
  assert.equal(await call('GET', `${await find('output')}/text`), 'typed');
  await call('DELETE', session);
};
