const { createHash } = require('crypto');
const fs = require('fs');
const http = require('http');

const login = `<!doctype html><title>Sign in</title>
  <form method=post><label>Name <input name=name></label><button>Sign in</button></form>`;

async function answer(request, response) {
  const user = /user=(\w+)/.exec(request.headers.cookie)?.[1];
  const body = Buffer.concat(await request.toArray());
  const send = (type, content, headers) => response.writeHead(200, { 'content-type': type, ...headers }).end(content);
  switch (`${request.method} ${request.url}`) {
    case 'GET /login':
      return send('text/html', login);
    case 'POST /login': {
      const cookie = `user=${new URLSearchParams(body.toString()).get('name')}; HttpOnly`;
      return response.writeHead(303, { 'set-cookie': cookie, location: '/' }).end();
    }
  }
  if (!user) return response.writeHead(303, { location: '/login' }).end();
  switch (request.url) {
    case '/api/products':
      return send('application/json', JSON.stringify([{ name: 'Kettle', price: 30 }, { name: 'Teapot', price: 18 }]));
    case '/api/receipts':
      return send('text/plain', createHash('sha256').update(body).digest('hex'));
    case '/orders.csv':
      return send('text/csv', `${user},Kettle,30\n`.repeat(50_000), { 'content-disposition': 'attachment; filename=orders.csv' });
    default:
      return send('text/html', fs.readFileSync(`${__dirname}/shop.html`, 'utf8').replace('USER', user));
  }
}

http.createServer(answer).listen(3000, '127.0.0.1');
