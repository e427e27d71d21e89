// A site on this worker's own port 3000, whose every page has the worker's name.
const { once } = require('events');
const http = require('http');

module.exports = async name => {
  const server = http.createServer((request, response) => {
    if (request.url === '/report') response.setHeader('content-disposition', 'attachment; filename=report.txt');
    else response.setHeader('content-type', 'text/html');
    response.statusCode = request.url === '/broken' ? 502 : 200;
    response.end(`<title>${name}</title><input id=text><input id=file type=file><a href=/report>report</a>`);
  }).listen(3000).unref();
  await once(server, 'listening');
  return 'http://localhost:3000/';
};
