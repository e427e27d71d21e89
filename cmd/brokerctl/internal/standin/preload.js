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
  [/^\/Applications\/Google Chrome[\w ]*\.app\/Contents\/MacOS\/[\w ]+$/, 'chrome'],
  [/^\/Applications\/Microsoft Edge[\w ]*\.app\/Contents\/MacOS\/[\w ]+$/, 'msedge'],
  [/\\(Google\\Chrome[\w ]*\\Application|chromium-\d+\\chrome-win\d*)\\chrome\.exe$/, 'chrome.exe'],
  [/\\Microsoft\\Edge[\w ]*\\Application\\msedge\.exe$/, 'msedge.exe'],
  [/\\chromium_headless_shell-\d+\\[\w-]+\\[\w-]+shell\.exe$/, 'headless_shell.exe'],
];

/**
 * @param {unknown} path
 * @returns {unknown} the stand-in for an installed browser's path, and anything else as it is
 */
function standIn(path) {
  const place = typeof path === 'string' && /chrom|edge/i.test(path) && places.find(([pattern]) => pattern.test(path));
  return place ? join(__dirname, place[1]) : path;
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
require('node:module').syncBuiltinESMExports();
