// Has an MCP server, on its default arguments, open the site and read it.
const { spawn } = require('child_process');
const readline = require('readline');

const site = process.env.SITE ?? 'http://localhost:3000/';
const read = `() => document.title + ' ' + ${process.env.SITE ? 'document.cookie.includes("owner")' : 'navigator.pdfViewerEnabled'}`;
const calls = {
  'playwright-mcp': [['browser_navigate', { url: site }], ['browser_evaluate', { function: read }], ['browser_tabs', { action: 'list' }]],
  'chrome-devtools-mcp': [['navigate_page', { pageId: 1, url: site }], ['evaluate_script', { pageId: 1, function: read }], ['list_pages', {}]],
}[process.argv[2]];

(async () => {
  const server = spawn(process.argv[2], { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = readline.createInterface({ input: server.stdout })[Symbol.asyncIterator]();
  const send = message => server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const ask = async (method, params) => {
    send({ id: 1, method, params });
    for (;;) {
      const message = JSON.parse((await lines.next()).value);
      if (!message.method) return message.result ?? message;
    }
  };
  await ask('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'test', version: '1' } });
  send({ method: 'notifications/initialized' });
  let text;
  for (const [name, args] of calls) {
    const result = await ask('tools/call', { name, arguments: args });
    if (result.isError || result.error) throw new Error(JSON.stringify(result));
    text = result.content[0].text;
    if (/form \w+/.test(text)) console.log('result', /form (true|false)/.exec(text)?.[0]);
  }
  console.log('result', text.match(/^(- )?\d+:/gm).length, 'tab');
  server.stdin.end();
})();
