// Usage: crew.js MODE WORKERS. Starts workers, gives each line of standard input to all as an order, and says "done".
const { fork } = require('node:child_process');
const { once } = require('node:events');
const readline = require('node:readline');

async function main() {
  const [mode, count] = process.argv.slice(2);
  const workers = Array.from({ length: Number(count) }, () => fork(`${__dirname}/worker.js`, [mode]));
  const ended = workers.map(worker => once(worker, 'exit'));
  const answers = () => Promise.all(workers.map(worker => once(worker, 'message')));
  Promise.race(ended).then(async () => {
    workers.forEach(worker => worker.kill());
    await Promise.all(ended);
    process.exit();
  });
  process.on('SIGTERM', () => workers[0].kill());

  await answers();
  console.log('ready');
  for await (const line of readline.createInterface({ input: process.stdin })) {
    workers.forEach(worker => worker.send(line.split(' ')));
    console.log('done', (await answers())[0][0]);
  }
}

main();
