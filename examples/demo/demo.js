// `make demo`: four workers share one browser. One is killed, and only its lease goes.
// Usage: node demo.js [FOLDER]   (the folder of broker and brokerctl; bin/ by default)
const { execFileSync, spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const os = require('node:os');
const path = require('node:path');
const readline = require('node:readline');
const { setTimeout: sleep } = require('node:timers/promises');

const NAMES = ['red', 'green', 'blue', 'amber'];
const VICTIM = 'green';
const TTL = '3s';

const bin = process.argv[2] ?? path.join(__dirname, '../../bin');
const state = fs.mkdtempSync(path.join(os.tmpdir(), 'broker-demo-'));
const env = { ...process.env, BROKER_ADDR: `unix://${state}/broker.sock` };

/** A program in a process group of its own, which ends with the demo at the latest. */
class Program {
  log = '';

  /**
   * @param {string} name
   * @param {string[]} args
   * @param {Record<string, string>} [variables]
   */
  constructor(name, args, variables) {
    this.child = spawn(path.join(bin, name), args, { env: { ...env, ...variables }, detached: true });
    this.child.stderr.on('data', data => { this.log += data; });
    this.lines = readline.createInterface({ input: this.child.stdout })[Symbol.asyncIterator]();
    this.exit = once(this.child, 'close');
    process.prependListener('exit', () => this.kill());
  }

  get running() {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  kill() {
    if (this.running && this.child.pid) process.kill(-this.child.pid, 'SIGKILL');
  }

  async succeed() {
    const [code] = await this.exit;
    if (code !== 0) throw new Error(`${this.child.spawnargs.join(' ')} failed:\n${this.log}`);
  }
}

/** @param {string} text */
const step = text => console.log(process.stdout.isTTY ? `\n\x1b[1m${text}\x1b[0m` : `\n${text}`);

/** @param {string} text */
const show = text => console.log(text.trimEnd().replace(/^/gm, '   '));

/** @param {string[]} args */
const brokerctl = (...args) => execFileSync(path.join(bin, 'brokerctl'), args, { env, encoding: 'utf8' });

/** @param {string} command */
const showCommand = command => show(`\n$ brokerctl ${command}\n${brokerctl(command)}`);

/** @returns {string[]} the worker behind each lease */
const holders = () => (JSON.parse(brokerctl('leases', '-o', 'json')).leases ?? [])
  .map((/** @type {{options: {labels: {worker: string}}}} */ lease) => lease.options.labels.worker);

/**
 * @param {string} what
 * @param {() => boolean | Promise<boolean>} condition
 */
async function until(what, condition) {
  for (const deadline = Date.now() + 60_000; !(await condition()); await sleep(200)) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what}.`);
  }
}

/** Serves the shop on a free port. */
async function serveShop() {
  const page = fs.readFileSync(path.join(__dirname, 'shop.html'));
  const server = http.createServer((_, response) => response.setHeader('content-type', 'text/html').end(page));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}/`;
}

async function startBroker() {
  const broker = new Program('broker',
    ['--listen', env.BROKER_ADDR, '--http-listen', '127.0.0.1:0', '--state-dir', state, '--lease-ttl', TTL]);
  await until('the broker', async () => {
    if (!broker.running) await broker.succeed();
    return fs.existsSync(`${state}/broker.sock`) && JSON.parse(brokerctl('status', '-o', 'json')).ready;
  });
  return broker;
}

/** @param {Map<string, Program>} workers */
async function shop(workers) {
  for (const worker of workers.values()) worker.child.stdin.write('\n');
  for (const [name, worker] of workers) {
    const { value: line } = await worker.lines.next();
    if (!line?.startsWith(name)) throw new Error(`Worker ${name} saw "${line}".\n${worker.log}`);
    show(`${name.padEnd(5)} sees "${line}"`);
  }
}

async function main() {
  step('1. Start a broker. It launches one browser.');
  const broker = await startBroker();
  showCommand('status');

  step(`2. Start ${NAMES.length} Playwright workers. Each gets a lease, signs in to the same shop and buys something.`);
  const command = ['--', process.execPath, path.join(__dirname, 'worker.js'), await serveShop()];
  const variables = { TMPDIR: state }; // a killed worker cannot remove its temporary files
  const workers = new Map(NAMES.map(name =>
    [name, new Program('brokerctl', ['run', '--worker', name, ...command, name], variables)]));
  await shop(workers);
  showCommand('leases');

  step(`3. Kill ${VICTIM} with SIGKILL. It cannot say goodbye, so its lease expires after the TTL of ${TTL}.`);
  workers.get(VICTIM)?.kill();
  workers.delete(VICTIM);
  await until('the lease to expire', () => !holders().includes(VICTIM));
  showCommand('leases');

  step('4. The others carry on, with their logins and baskets.');
  await shop(workers);

  step('5. The workers finish, and the broker stops.');
  for (const worker of workers.values()) worker.child.stdin.end();
  for (const worker of workers.values()) await worker.succeed();
  await until('the releases', () => holders().length === 0);
  broker.child.kill('SIGTERM');
  await broker.succeed();
  show('Every lease is released and the browser is closed. For workers of your own, see examples/README.md.');
}

process.on('exit', () => fs.rmSync(state, { recursive: true, force: true, maxRetries: 5 }));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
main().then(() => process.exit(0), error => {
  console.error(error.message);
  process.exit(1);
});
