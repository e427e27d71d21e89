// Keeps the broker's state fresh, signs in, and shows the view that the address names.
import { Refusal, ask, explain, listAll, token } from './api.js';
import { el, fill, part, refill } from './dom.js';
import { endedView, lossAge, lostBrowsers } from './ended.js';
import { evidenceList } from './evidence.js';
import { testList, testPast } from './history.js';
import { jobList, jobView } from './jobs.js';
import { leaseView } from './lease.js';
import { overview } from './overview.js';
import { restoreScroll } from './place.js';
import { pause } from './retry.js';
import { testView } from './test.js';
import { usageView } from './usage.js';
import { clock, linkTo, nameOf } from './words.js';

/** @import {State, View} from './api.js' */

/** How many answers the charts reach back. */
const historyLength = 300;

/** @type {State | undefined} */
let state;
/** @type {View | undefined} */
let view;
let viewing = new AbortController();

/** The parts of the address after its #. One that cannot be decoded names nothing. */
function addressParts() {
  try {
    return location.hash.split('?')[0].split('/').slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** @type {(parts: string[], signal: AbortSignal) => View} */
function viewOf([section, id, testId, number], signal) {
  const named = /^\w[\w.-]*$/.test(id ?? '');
  if (section === 'jobs' && named) return testId ? testView({ jobId: id, testId, number: Number(number) }, signal) : jobView(id, signal);
  if (section === 'jobs') return jobList(signal);
  if (section === 'tests') return id ? testPast(signal) : testList(signal);
  if (section === 'usage') return usageView(signal);
  if (section === 'evidence') return named ? { node: endedView(id, signal), update() {} } : evidenceList(signal);
  return section === 'leases' && named ? leaseView(id, signal) : overview(signal);
}

function route() {
  viewing.abort();
  if (!state) return;
  viewing = new AbortController();
  const parts = addressParts();
  view = viewOf(parts, viewing.signal);
  const section = ['jobs', 'tests', 'evidence', 'usage'].includes(parts[0]) ? parts[0] : 'leases';
  for (const link of part('nav').children) link.ariaCurrent = link.id === `to-${section}` ? 'page' : null;
  fill(part('main'), view.node);
  view.update(state);
  restoreScroll();
}

/**
 * @param {string} tone
 * @param {string} text
 */
function showHealth(tone, text) {
  part('#health').className = `pill dot ${tone}`;
  refill(part('#health'), text);
}

/** @param {State} state */
function showHeader({ status, leases, ended, starts }) {
  const restarts = [...starts].filter(([, { time, again }]) => again && Date.now() - Date.parse(time) < lossAge);
  const lost = lostBrowsers(ended);
  if (status.draining) showHealth('warn', 'Draining');
  else if (!status.ready) showHealth('bad', 'No browser');
  else if (lost.length) showHealth('warn', 'Lost a browser');
  else if (restarts.length) showHealth('warn', 'Restarted');
  else if (status.browsers.some(browser => browser.error)) showHealth('warn', 'A browser does not answer');
  else showHealth('good', 'Ready');
  const { caller } = status;
  refill(part('#caller'), caller && `${caller.token} · ${caller.allTenants ? 'all tenants' : caller.tenant}`);
  part('#sign-out').hidden = !caller;
  const waiting = leases.filter(lease => lease.handoff && !lease.handoff.taken && !lease.end);
  refill(part('#alerts'),
    ...waiting.filter(({ id }) => location.hash !== linkTo(id)).map(({ id, options, handoff }) => el('p', 'alert warn',
      el('strong', {}, el('bdi', {}, nameOf(id, options.labels)), ' needs a person'), el('bdi', 'clip', handoff?.message),
      el('a', { className: 'button', href: linkTo(id) }, 'Open'))),
    ...restarts.map(([name, { time }]) => el('p', 'alert warn',
      el('strong', {}, `${name ? `The replica ${name}` : 'The broker'} restarted at ${clock(time)}`),
      'The leases that it had have ended. Jobs that were running take new ones.')),
    ...lost.map(({ browserId, replica, endTime, end }) => el('p', 'alert bad',
      el('strong', {}, `The browser ${browserId}${replica && ` of the replica ${replica}`} was lost at ${clock(endTime)}`), el('span', 'clip', end.message))),
    ...status.missingReplicas.map(({ name, address, error }) => el('p', 'alert bad',
      el('strong', {}, `The replica ${name || address} does not answer`), el('span', 'clip', error))));
  document.title = `${waiting.length ? '● Needs a person' : `${status.leases}/${status.maxLeases}`} · Browser Broker`;
}

/**
 * Resolves when a token has been entered.
 * @param {Refusal} refusal
 */
function signIn(refusal) {
  const problem = token.get() && (refusal.status === 401 ? 'The broker does not know this token.' : refusal.message);
  token.set('');
  state = view = undefined;
  viewing.abort();
  part('nav').hidden = part('#sign-out').hidden = true;
  for (const selector of ['#caller', '#alerts']) fill(part(selector));
  showHealth('', 'Signed out');
  document.title = 'Sign in · Browser Broker';
  const input = el('input', {
    type: 'password', required: true, autocomplete: 'current-password', pattern: '\\s*[!-~]+\\s*', title: 'A token has no spaces.',
  });
  const form = el('form', 'panel sign-in', el('h1', {}, 'Sign in'),
    el('p', 'muted', refusal.message.includes('its own user') ? refusal.message
      : 'This broker needs a token with the role operator. The page keeps it until you close the tab.'),
    el('label', {}, 'Token', input), problem && el('p', { className: 'problem', role: 'alert' }, problem),
    el('button', 'solid', 'Sign in'));
  fill(part('main'), form);
  input.focus();
  return new Promise(resolve => form.addEventListener('submit', event => {
    event.preventDefault();
    resolve(token.set(input.value.trim()));
  }));
}

async function refresh() {
  const silent = new Set();
  /** @type {[State['status'], State['leases'], {leases: State['ended']}]} */
  const [status, leases, { leases: ended }] = await Promise.all([ask(['status']), listAll(['leases'], 'leases', {}, silent), ask(['ended'])]);
  // A replica that is silent for a moment still has its leases, and a person may be driving one.
  leases.push(...state?.leases.filter(({ id, replica }) => silent.has(replica) && !leases.some(lease => lease.id === id)) ?? []);
  const starts = state?.starts ?? new Map();
  for (const { name, startTime } of status.replicas) {
    if (starts.get(name)?.time !== startTime) starts.set(name, { time: startTime, again: starts.has(name) });
  }
  const history = [...state?.history ?? [], { leases: status.leases, queued: status.queued }].slice(-historyLength);
  state = { status, leases, ended, history, starts };
  part('nav').hidden = false;
  showHeader(state);
  if (view) view.update(state);
  else route();
}

addEventListener('hashchange', () => {
  route();
  if (state) showHeader(state);
  part('main').focus({ preventScroll: true });
});
part('#sign-out').addEventListener('click', () => {
  viewing.abort(); // which hands back a lease, and needs the token for that
  token.set('');
  location.reload();
});

for (const { signal } = new AbortController(); ;) {
  try {
    await refresh();
    document.body.classList.remove('stale');
  } catch (error) {
    if (error instanceof Refusal && (error.status === 401 || error.status === 403)) {
      await signIn(error);
      continue;
    }
    document.body.classList.add('stale');
    showHealth('bad', 'Disconnected');
    document.title = 'Disconnected · Browser Broker';
    refill(part('#alerts'), el('p', 'alert bad', el('strong', {}, explain(error)), 'This is what it said last. The page keeps trying.'));
  }
  await pause(document.hidden ? 5000 : 1000, signal); // a tab in the background still shows in its title who waits
}
