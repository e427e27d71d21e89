// Node.js loads this first under `brokerctl run`. Tools look for installed Chrome and Edge at fixed paths, which no variable
// moves and only root could write. So those paths lead to the stand-ins beside this file.
'use strict';
const childProcess = require('node:child_process');
const fs = require('node:fs');
const { join } = require('node:path');

/** @type {[RegExp, string][]} */
const places = [
  [/^\/opt\/google\/chrome(-beta|-unstable|-canary)?\/(google-)?chrome$|^\/usr\/bin\/google-chrome(-stable)?$/, 'chrome'],
  [/^\/opt\/microsoft\/msedge(-beta|-dev|-canary)?\/msedge$/, 'msedge'],
  [/^\/usr\/(bin|local\/bin|lib\/chromium(-browser)?)\/chromedriver$/, 'chromedriver'],
  [/^\/Applications\/Google Chrome[\w ]*\.app\/Contents\/MacOS\/[\w ]+$/, 'chrome'],
  [/^\/Applications\/Microsoft Edge[\w ]*\.app\/Contents\/MacOS\/[\w ]+$/, 'msedge'],
  [/\\(Google\\Chrome[\w ]*\\Application|chromium-\d+\\chrome-win\d*)\\chrome\.exe$/, 'chrome.exe'],
  [/\\Microsoft\\Edge[\w ]*\\Application\\msedge\.exe$/, 'msedge.exe'],
  [/\\chromium_headless_shell-\d+\\[\w-]+\\[\w-]+shell\.exe$/, 'headless_shell.exe'],
];

/**
 * @param {unknown} path
 * @returns {unknown} the stand-in for the path of an installed browser or driver, and anything else as it is
 */
function standIn(path) {
  const place = typeof path === 'string' && /chrom|edge/i.test(path) && places.find(([pattern]) => pattern.test(path));
  return place && fs.existsSync(join(__dirname, place[1])) ? join(__dirname, place[1]) : path;
}

/**
 * @param {any} holder
 * @param {string[]} names its functions whose first argument is a path
 */
function redirect(holder, names) {
  for (const name of names) {
    holder[name] = new Proxy(holder[name], {
      apply: (original, self, [path, ...rest]) => Reflect.apply(original, self, [standIn(path), ...rest]),
    });
  }
}

redirect(fs, ['access', 'accessSync', 'existsSync', 'stat', 'statSync']);
redirect(fs.promises, ['access', 'stat']);
redirect(childProcess, ['spawn', 'spawnSync', 'execFile', 'execFileSync']);

/** @type {{option: string, variables: string[]}} */
const { option, variables } = JSON.parse(fs.readFileSync(join(__dirname, 'preload.json'), 'utf8'));

/**
 * Next.js passes NODE_OPTIONS on, and joins several values of --require into one path. In first place and with "=", this one is
 * only dropped.
 * @param {string} options
 * @returns {string} options that load this script
 */
function withPreload(options = '') {
  return `${option} ${options.replace(option, '').trim()}`.trim();
}
process.env.NODE_OPTIONS = withPreload(process.env.NODE_OPTIONS);

/**
 * A child that is given our PATH and little else would look for this machine's own browsers.
 * @param {any} argument of a function that starts a child
 * @returns {unknown} its options with the variables that they lack, and anything else as it is
 */
function withVariables(argument) {
  const env = argument?.env;
  if (!env || env === process.env || !String(env.PATH ?? env.Path).includes(__dirname)) return argument;
  const own = variables.filter(pair => !pair.startsWith('PATH=')).map(pair => pair.split(/=(.*)/s, 2));
  return { ...argument, env: Object.assign(Object.create(env), Object.fromEntries(own.filter(([name]) => !(name in env))), {
    NODE_OPTIONS: withPreload(env.NODE_OPTIONS),
  }) };
}

for (const name of ['spawn', 'spawnSync', 'fork', 'exec', 'execSync', 'execFile', 'execFileSync']) {
  const holder = /** @type {any} */ (childProcess);
  holder[name] = new Proxy(holder[name], { apply: (original, self, args) => Reflect.apply(original, self, args.map(withVariables)) });
}

// The reporter for Playwright Test names a script for its workers.
const { BROKERCTL_WORKER_SCRIPT: forWorkers } = process.env;
if (forWorkers && process.send && /playwright/.test(process.argv[1] ?? '')) require(forWorkers);
require('node:module').syncBuiltinESMExports();
