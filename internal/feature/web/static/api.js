// Asks the broker. The messages are those of proto/browserbroker/v1, as JSON.

/**
 * @typedef {{askTime?: string, message: string, taken: boolean, takenBy: string}} Handoff
 * @typedef {{reason: string, message: string, warning: string}} End
 * @typedef {Record<string, string>} Labels
 * @typedef {{labels: Labels, borrow: boolean, exclusive: boolean, profile: string, reuse: string, jobId: string,
 *   evidence?: {mode: string, video: boolean, bodies: boolean}}} Options
 * @typedef {{id: string, tenant: string, replica: string, browserId: string, rung: number, createTime: string, contexts: number,
 *   pages: number, connections: number, options: Options, end?: End, handoff?: Handoff}} Lease
 * @typedef {{id: string, replica: string, backend: string, connected: boolean, error: string, leases: number,
 *   version?: {product: string}}} Browser
 * @typedef {{version: string, startTime: string, ready: boolean, draining: boolean, maxLeases: number, leases: number,
 *   queued: number, browsers: Browser[], replicas: {name: string, startTime: string, drain?: object}[],
 *   idleSlots: number, slotHolders: {jobId: string, name: string, slots: number, idle: number}[],
 *   missingReplicas: {name: string, address: string, error: string}[],
 *   tenants: {name: string, quota: number, leases: number, queued: number}[],
 *   caller?: {tenant: string, token: string, allTenants: boolean}}} Status
 * @typedef {{id: string, tenant: string, labels: Labels, browserId: string, startTime: string, endTime: string, end: End,
 *   recorded: boolean, replica: string}} EndedLease
 * @typedef {{status: Status, leases: Lease[], ended: EndedLease[], history: {leases: number, queued: number}[],
 *   starts: Map<string, {time: string, again: boolean}>}} State
 * @typedef {{id: string, number: number, title: string, url: string, active: boolean, problem: string}} Page
 * @typedef {{time: string, page: number, level: string, text: string, source: string}} ConsoleLine
 * @typedef {{time: string, page: number, method: string, url: string, status: number, error: string, duration?: string}} PageRequest
 * @typedef {{pages: Page[], console: ConsoleLine[], requests: PageRequest[], recorded: boolean}} Report
 * @typedef {{name: string, sizeBytes: string, time?: string}} EvidenceFile
 * @typedef {{id: string, leaseId: string, jobId: string, tenant: string, labels: Labels, startTime: string, endTime: string, end?: End,
 *   exitCode?: number, attempt?: Attempt, pageError: string, pageUrl: string, files: EvidenceFile[], notes: string[]}} Evidence
 * @typedef {{id: string, tenant: string, labels: Labels, command: string, state: string, slots: number, createTime: string,
 *   startTime?: string, endTime?: string, exitCode?: number, message: string, caveats: string[], queuePosition: number,
 *   tests?: {passed: number, failed: number, flaky: number, skipped: number}}} Job
 * @typedef {{testId: string, title: string, number: number, outcome: string, startTime?: string, endTime?: string, error: string,
 *   pageError: string, evidenceId: string, failedLine: string}} Attempt
 * @typedef {{id: string, title: string, file: string, outcome: string, attempts: Attempt[]}} Test
 * @typedef {{tenant: string, repository: string, file: string, title: string}} TestIdentity
 * @typedef {TestIdentity & {runs: number, failures: number, flakyRuns: number, meanSeconds: number, lastTime: string,
 *   lastOutcome: string}} TestHistory
 * @typedef {{job: Job, testId: string, outcome: string, seconds: number, error: string, pageError: string, evidenceId: string}} TestRun
 * @typedef {{tenant: string, repository: string, day: string, jobs: number, failedJobs: number, failedTests: number,
 *   leaseSeconds: number, slotSeconds: number, cpuSeconds: number, waitSeconds: number}} Usage
 * @typedef {{node: HTMLElement, update: (state: State) => void}} View
 */

/** The token lasts as long as the tab. It is no cookie, so no other site can have it sent. */
export const token = {
  get: () => sessionStorage.getItem('token') ?? '',
  /** @param {string} value */
  set: value => sessionStorage.setItem('token', value),
};

// The link to a broker without tokens may have its key, which should not stay in the address bar.
const key = new URLSearchParams(location.search).get('key');
if (key) {
  token.set(key);
  history.replaceState(null, '', location.pathname + location.hash);
}

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} body
   */
  constructor(status, body) {
    super(body.replace(/^[A-Z_]+: /, '').trim().slice(0, 500));
    this.status = status;
  }
}

/** @param {unknown} error */
export const explain = error => error instanceof Refusal ? error.message : 'The broker does not answer.';

/**
 * Is for a catch: what the broker does not have is undefined.
 * @param {unknown} error
 */
export function unlessMissing(error) {
  if (error instanceof Refusal && error.status === 404) return undefined;
  throw error;
}

/**
 * @param {string[]} path
 * @param {{method?: string, body?: object, query?: Record<string, string>, signal?: AbortSignal, keepalive?: boolean}} options
 */
export async function request(path, { body, method = body ? 'POST' : 'GET', query, signal = AbortSignal.timeout(20_000), keepalive } = {}) {
  const headers = new Headers(body && { 'Content-Type': 'application/json' });
  if (token.get()) headers.set('Authorization', `Bearer ${token.get()}`);
  const url = `ui/api/${path.map(encodeURIComponent).join('/')}${query ? `?${new URLSearchParams(query)}` : ''}`;
  // With the page's own policy, some browsers would send "Origin: null", which the broker refuses.
  const response = await fetch(url, { method, headers, signal, keepalive, body: body && JSON.stringify(body), referrerPolicy: 'same-origin' });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

/** @type {(...args: Parameters<typeof request>) => Promise<any>} */
export const ask = async (path, options) => (await request(path, options)).json();

/**
 * Reads every page of a list.
 * @param {string[]} path
 * @param {string} field that has the items
 * @param {Record<string, string>} [query]
 * @param {Set<string>} [silent] gets the names of the replicas that did not answer
 */
export async function listAll(path, field, query, silent) {
  const items = [];
  let after = '';
  do {
    const page = await ask(path, { query: { ...query, after } });
    items.push(...page[field]);
    for (const { name } of page.missingReplicas ?? []) silent?.add(name);
    after = page.nextPageToken;
  } while (after);
  return items;
}

/**
 * Reads a stream of one JSON value on each line.
 * @param {Response} response
 * @param {() => void} heard is called for each piece, since a picture may be long in coming
 * @returns {AsyncGenerator<any>}
 */
export async function* lines(response, heard) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = '', piece = await reader.read(); !piece.done; piece = await reader.read()) {
    heard();
    const whole = (rest + piece.value).split('\n');
    rest = whole.pop() ?? '';
    for (const line of whole) yield JSON.parse(line);
  }
}
