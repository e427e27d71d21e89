// One test, reported as a framework's adapter would.
window.__karma__.start = function () {
  this.info({ total: 1 });
  this.result({ description: 'runs on localhost', suite: [], log: [], success: location.hostname === 'localhost' });
  this.complete({});
};
