module.exports = { webServer: { command: process.env.SERVER, url: 'http://localhost:3001', timeout: 180_000 } };
