// What the reporter and the workers both say of an attempt.
'use strict';
const { join, relative, sep } = require('node:path');
const { stripVTControlCharacters } = require('node:util');

/**
 * @param {string} text
 * @param {number} bytes
 * @returns {string} a start of it that is valid UTF-8 of about that size
 */
function clip(text, bytes) {
  return Buffer.from(text).subarray(0, bytes).toString();
}

/**
 * @param {number} runner the id of the process with the reporter, since a job may run a suite twice
 * @param {{id: string, project: string, titles: string[], file: string, line: number}} test
 */
exports.nameOf = (runner, { id, project, titles, file, line }) => ({
  id: `${runner}-${id}`,
  title: clip((project ? `[${project}] ` : '') + (titles.filter(Boolean).join(' › ') || '(no title)'), 1000),
  file: `${clip(relative(process.cwd(), file).replaceAll(sep, '/'), 1000)}:${line}`,
});

/**
 * A worker leaves this file when it has given a failure to a lease, which can mask what was typed and then reports the error itself.
 * @param {string} id as nameOf gives it
 * @param {number} attempt
 */
exports.receiptOf = (id, attempt) => join(__dirname, `told-${id}-${attempt}`);

/**
 * @param {string | undefined} status
 * @param {string} expected
 * @returns {'passed' | 'failed' | 'skipped' | undefined} nothing for a test that was interrupted
 */
exports.outcomeOf = (status, expected) => {
  if (status === 'interrupted') return undefined;
  if (status === 'skipped') return 'skipped';
  return status === expected ? 'passed' : 'failed';
};

/**
 * @param {{message?: string, value?: string}[]} errors those of a test that has failed
 * @returns {string}
 */
exports.errorOf = errors => {
  const text = errors.map(error => error.message ?? error.value).join('\n\n') || 'It passed, and was expected to fail.';
  return clip(stripVTControlCharacters(text).trim(), 4000);
};
