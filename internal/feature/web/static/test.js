// One test of a job: why an attempt failed, and what its pages did.
import { ask, unlessMissing } from './api.js';
import { el, facts, fill, refill } from './dom.js';
import { recordingSlot } from './recording.js';
import { repeat } from './retry.js';
import { causes, historyLink, jobLink, jobName, testOutcome, took } from './words.js';

/** @import {Attempt, Job, Test, View} from './api.js' */

/** @param {Attempt} attempt one that has no evidence */
function withoutEvidence({ outcome, evidenceId }) {
  if (evidenceId) return 'Its evidence has expired, or was removed. Its cause is kept with the job.';
  if (outcome === 'TEST_OUTCOME_SKIPPED') return 'It did not run.';
  if (outcome === 'TEST_OUTCOME_PASSED') return 'The evidence of what passes is dropped, unless the job runs with --evidence always.';
  return 'There is no evidence of this attempt: it opened no page, its job was not recorded (--evidence), or its runner marks no tests.';
}

/**
 * @param {{jobId: string, testId: string, number: number}} wanted Without a number, the last attempt that did not pass.
 * @param {AbortSignal} signal
 * @returns {View}
 */
export function testView({ jobId, testId, number }, signal) {
  const [name, marks, tabs, cause, details] = [el('h1', 'title'), el('div', 'chips'), el('div', 'actions'), el('div'), el('dl')];
  const back = el('a', { className: 'clip crumb', href: jobLink(jobId) }, jobId);
  const slot = recordingSlot(el('section', 'panel', el('h2', {}, 'Attempt'), details), signal);
  let chosen = number;

  const unanswered = repeat(3000, signal, async () => {
    /** @type {[{job: Job} | undefined, Test | undefined]} */
    const [about, test] = await Promise.all([ask(['jobs', jobId]).catch(unlessMissing), ask(['jobs', jobId, 'test'], { query: { id: testId } }).catch(unlessMissing)]);
    if (!about || !test?.id) return void fill(name, 'The broker does not know this test');
    const { attempts } = test;
    const attempt = attempts.find(one => one.number === chosen) ?? attempts.findLast(one => /FAILED|UNSPECIFIED/.test(one.outcome)) ?? attempts[attempts.length - 1];
    chosen = attempt.number; // a retry must not take away what is being read
    refill(back, el('bdi', {}, jobName(about.job)));
    refill(name, el('bdi', {}, test.title));
    refill(marks, testOutcome(test.outcome));
    refill(tabs, ...attempts.length > 1 ? attempts.map(one => el('a',
      { className: 'button', href: jobLink(jobId, testId, `${one.number}`), ariaCurrent: one === attempt ? 'page' : null },
      `Attempt ${one.number} `, testOutcome(one.outcome))) : []);
    refill(cause, causes(attempt));
    const stored = attempt.evidenceId ? await ask(['evidence', attempt.evidenceId]).catch(unlessMissing) : undefined;
    const { tenant, labels: { repository = '' } } = about.job;
    const identity = { tenant, repository, file: test.file.replace(/(:\d+)+$/, ''), title: test.title };
    refill(details, ...facts([
      ['File', test.file && el('code', {}, test.file)], ['Outcome', testOutcome(attempt.outcome)],
      ['Began', attempt.startTime && new Date(attempt.startTime).toLocaleString()], ['Took', took(attempt)], ['Last page', stored?.evidence.pageUrl],
      ['Other jobs', el('a', { href: historyLink(identity) }, 'The history of this test')],
    ]));
    slot.show(stored?.evidence ?? withoutEvidence(attempt));
  });
  return { node: el('div', {}, back, el('div', 'heading', name, marks, tabs), unanswered, cause, slot.node), update() {} };
}
