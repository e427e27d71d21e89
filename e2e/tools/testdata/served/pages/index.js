module.exports = () => 'served';
