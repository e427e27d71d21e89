// The service worker: it stays connected to the broker, answers it, and keeps the popup up to date.
import { isWeb } from './guard.js';
import { connect } from './link.js';
import { carry, hooks, inTurn, leases, offered, requests, reset, stop, tabs } from './tabs.js';

/**
 * @typedef {object} State What the popup shows.
 * @property {'connected' | 'waiting' | 'stopped'} status
 * @property {string} problem
 * @property {{id: string, name: string, tabs: {id: number, shared: boolean}[]}[]} leases
 * @property {number[]} offered
 */

/** @type {WebSocket | undefined} */
let socket;
let stopped = false;
let problem = '';
/** @type {Set<chrome.runtime.Port>} */
const popups = new Set();

async function version() {
  const { userAgent, userAgentData } = /** @type {any} */ (navigator);
  const { fullVersionList } = await userAgentData.getHighEntropyValues(['fullVersionList']);
  const chromium = fullVersionList.find((/** @type {{brand: string}} */ entry) => entry.brand === 'Chromium');
  return { product: `Chrome/${chromium?.version ?? '0'}`, protocolVersion: '1.3', revision: '', jsVersion: '', userAgent };
}

/** @param {{method: string, sessionId?: string, params?: Record<string, any>}} command */
async function perform({ method, sessionId, params = {} }) {
  if (sessionId) return carry(sessionId, method, params);
  if (method === 'version') return version();
  if (!Object.hasOwn(requests, method)) throw new Error(`the extension has no request ${method}`);
  return inTurn(() => requests[method](params));
}

/**
 * Answers the broker until the connection ends.
 * @param {WebSocket} link
 */
function serve(link) {
  /** @param {object} message */
  const send = message => { if (link.readyState === WebSocket.OPEN) link.send(JSON.stringify(message)); };
  hooks.send = send;
  link.onmessage = async ({ data }) => {
    const command = JSON.parse(data);
    try {
      send({ id: command.id, result: await perform(command) ?? {} });
    } catch (error) {
      const { message } = /** @type {Error} */ (error);
      // chrome.debugger has the browser's own error as JSON in the message.
      send({ id: command.id, error: message.startsWith('{') ? JSON.parse(message) : { code: -32000, message } });
    }
  };
  return new Promise(resolve => { link.onclose = resolve; });
}

async function run() {
  stopped = Boolean((await chrome.storage.local.get('stopped')).stopped);
  for (;;) {
    try {
      socket = stopped ? undefined : await connect();
      problem = '';
    } catch (error) {
      problem = /** @type {Error} */ (error).message;
    }
    if (stopped) socket?.close();
    publish();
    if (socket?.readyState === WebSocket.OPEN) await serve(socket);
    if (socket) {
      socket = undefined;
      await reset();
    }
    await new Promise(resolve => setTimeout(resolve, 1000));
  }
}

function publish() {
  /** @type {State} */
  const state = {
    status: stopped ? 'stopped' : socket ? 'connected' : 'waiting',
    problem,
    leases: [...leases.values()].map(lease => ({
      id: lease.id,
      name: lease.name,
      tabs: [...tabs].filter(([, tab]) => tab.lease === lease).map(([id, { shared }]) => ({ id, shared })),
    })),
    offered: [...offered],
  };
  for (const popup of popups) popup.postMessage(state);
  chrome.action.setBadgeText({ text: state.status === 'connected' ? `${leases.size || ''}` : 'off' });
}
hooks.changed = publish;

/** @type {Record<string, (argument: any) => unknown>} what the owner can do in the popup */
const actions = {
  async share(tabId) {
    const { url = '' } = await chrome.tabs.get(tabId);
    if (socket && isWeb(url) && !tabs.has(tabId)) offered.add(tabId);
  },
  unshare: tabId => offered.delete(tabId),
  stopLease: id => stop(id, 'button'),
  stopAll() {
    stopped = true;
    for (const id of leases.keys()) stop(id, 'button');
    socket?.close();
    return chrome.storage.local.set({ stopped });
  },
  resume() {
    stopped = false;
    return chrome.storage.local.set({ stopped });
  },
};

chrome.runtime.onConnect.addListener(popup => {
  popups.add(popup);
  popup.onDisconnect.addListener(() => popups.delete(popup));
  popup.onMessage.addListener(async ({ action, argument }) => {
    await actions[action](argument);
    publish();
  });
  publish();
});

// These events start the worker if Chrome has stopped it, and the alarm keeps it from falling idle.
chrome.runtime.onStartup.addListener(() => {});
chrome.alarms.onAlarm.addListener(() => {});
chrome.alarms.create('wake', { periodInMinutes: 5 / 60 });

run();
