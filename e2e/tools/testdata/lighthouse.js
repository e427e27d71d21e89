const { audits, runtimeError } = require('./report.json');

const broken = Object.values(audits).filter(audit => audit.scoreDisplayMode === 'error');
console.log('result', Object.keys(audits).length > 100, runtimeError, broken.map(audit => audit.id));
