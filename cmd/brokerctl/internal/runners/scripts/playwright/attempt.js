// What the reporter and the workers both say of an attempt.
'use strict';
const { appendFileSync, readFileSync } = require('node:fs');
const { relative, sep } = require('node:path');
const { stripVTControlCharacters } = require('node:util');

/** @typedef {{message?: string, value?: string, stack?: string, location?: {file: string, line: number}}} TestError */

const { BROKER_TESTS_FILE = '' } = process.env;

/** @param {object} [line] none tells only that a runner is at work */
exports.tell = line => {
  try {
    appendFileSync(BROKER_TESTS_FILE, `${line ? JSON.stringify(line) : ' '}\n`);
  } catch {
    // A full disk, or a suite that outlives `run`, must not fail the tests.
  }
};

/** @param {{file: string, line: number}} location */
const placeOf = ({ file, line }) => `${relative(process.cwd(), file).replaceAll(sep, '/')}:${line}`;
exports.placeOf = placeOf;

/**
 * @param {number} runner the id of the process with the reporter, since a job may run a suite twice
 * @param {{id: string, project: string, titles: string[], file: string, line: number}} test
 */
exports.nameOf = (runner, { id, project, titles, file, line }) => ({
  id: `${runner}-${id}`,
  title: (project ? `[${project}] ` : '') + (titles.filter(Boolean).join(' › ') || '(no title)'),
  file: placeOf({ file, line }),
});

/**
 * @param {string | undefined} status
 * @param {string} expected
 * @returns {'passed' | 'failed' | 'skipped' | 'interrupted'}
 */
exports.outcomeOf = (status, expected) => {
  if (status === 'interrupted' || status === 'skipped') return status;
  return status === expected ? 'passed' : 'failed';
};

/**
 * @param {TestError} error
 * @returns {{file: string, line: number} | undefined} the project's own line that is nearest to it
 */
function locationOf({ location, stack = '' }) {
  const frames = [...stack.matchAll(/^\s+at (?:.*\()?(?:file:\/\/)?((?:\/|\w:\\).*?):(\d+):\d+\)?$/gm)];
  const frame = frames.find(([, file]) => !file.includes('node_modules'));
  return location ?? (frame && { file: frame[1], line: Number(frame[2]) });
}

/**
 * @param {{file: string, line: number}} location
 * @returns {string}
 */
function quote({ file, line }) {
  try {
    return `\n\n> ${line} | ${readFileSync(file, 'utf8').split('\n')[line - 1].trim().slice(0, 300)}`;
  } catch {
    return '';
  }
}

/**
 * @param {TestError[]} errors those of a test that has failed
 * @returns {{error: string, failedLine?: string}}
 */
exports.failureOf = errors => {
  const text = errors.map(error => error.message ?? error.value).join('\n\n') || 'It passed, and was expected to fail.';
  const location = errors.map(locationOf).find(Boolean);
  const error = stripVTControlCharacters(text).trim().slice(0, 3500);
  return location ? { error: error + quote(location), failedLine: placeOf(location) } : { error };
};
