// Runs a command beside a site on localhost:3000.
const { spawn } = require('child_process');

const page = `<!doctype html><html lang=en><meta name=viewport content="width=device-width"><title>form</title>
<input id=text aria-label=Text><button onclick="document.title = text.value">go</button>`;
require('http').createServer((_, response) => response.setHeader('content-type', 'text/html').end(page)).listen(3000, () => {
  spawn('sh', ['-c', process.argv[2]], { stdio: 'inherit' }).on('exit', code => process.exit(code ?? 1));
});
