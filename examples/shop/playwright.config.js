// This suite knows nothing of the broker.
module.exports = { webServer: { command: 'node server.js', port: 3000 }, use: { baseURL: 'http://localhost:3000' } };
