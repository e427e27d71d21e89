// A tiny shop, whose payment service is down.
const http = require('node:http');

const page = `<!doctype html><title>Shop</title><h1>Your basket</h1><button>Pay</button><output></output>
<script>
document.querySelector('button').onclick = async () => {
  const response = await fetch('/api/pay', { method: 'POST' });
  document.querySelector('output').value = response.ok ? 'Paid' : 'Something went wrong';
};
</script>`;

http.createServer((request, response) => {
  const paying = request.url === '/api/pay';
  response.writeHead(paying ? 502 : 200, { 'content-type': 'text/html' }).end(paying ? '' : page);
}).listen(3000, 'localhost');
