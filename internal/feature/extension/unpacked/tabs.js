// The tabs that the broker may use: those opened for it, their popups, and those that the owner has shared.
import { sendToBack } from './front.js';
import { confine, confineCookies } from './guard.js';

/**
 * @typedef {object} Tab
 * @property {boolean} shared It is the owner's, and is never closed.
 * @property {Lease} [lease]
 * @property {string} [targetId] Set while the debugger is attached.
 *
 * @typedef {object} Lease
 * @property {string} id
 * @property {string} name
 * @property {number} [groupId]
 */

/** @type {Map<number, Tab>} */
export const tabs = new Map();
/** @type {Map<string, Lease>} */
export const leases = new Map();
/** @type {Set<number>} shared tabs that no worker has taken yet, oldest first */
export const offered = new Set();

export const hooks = {
  /** @type {(message: object) => void} */
  send: () => {},
  changed: () => {},
};

const ignore = () => {};

/** @type {Promise<unknown>} */
let queue = closeLeftovers().catch(console.error);

/**
 * Tabs come and go one at a time, so that the broker hears of a popup while it still knows the opener.
 * @template T
 * @param {() => Promise<T>} step
 */
export function inTurn(step) {
  const result = queue.then(step).finally(() => hooks.changed());
  queue = result.catch(ignore);
  return result;
}

/**
 * Waits until a tab is gone or meets a condition, but not so long that it holds up the others for good.
 * @param {number} tabId
 * @param {(tab: chrome.tabs.Tab) => boolean} condition
 */
async function until(tabId, condition) {
  for (const deadline = Date.now() + 15_000; Date.now() < deadline;) {
    if (await chrome.tabs.get(tabId).then(condition, () => true)) return;
    await new Promise(resolve => setTimeout(resolve, 10));
  }
}

// Chrome may stop this worker at any time. Unlike a tab id, a target id never comes to mean another tab.
function save() {
  const held = [...tabs.values()].filter(tab => tab.targetId).map(tab => [tab.targetId, { shared: tab.shared }]);
  return chrome.storage.local.set({ held: { version: 1, tabs: Object.fromEntries(held) } });
}

async function closeLeftovers() {
  const { held } = /** @type {{held?: {tabs: Record<string, Tab>}}} */ (await chrome.storage.local.get('held'));
  for (const { id, tabId } of await chrome.debugger.getTargets()) {
    const tab = held?.tabs[id];
    if (tab && tabId) await letGo(tabId, { shared: tab.shared, targetId: id });
  }
  await save();
}

/**
 * @param {number} tabId
 * @param {Tab} tab
 */
async function letGo(tabId, { shared, targetId }) {
  if (shared) return chrome.debugger.detach({ tabId }).catch(ignore);
  await chrome.tabs.ungroup(tabId).catch(ignore); // or Chrome may keep the group among the saved ones
  try {
    // Unlike tabs.remove, this does not let the page ask the owner whether to stay. Nor can a discarded page ask.
    await chrome.debugger.sendCommand({ tabId }, 'Target.closeTarget', { targetId });
  } catch {
    tabId = (await chrome.tabs.discard(tabId).catch(ignore))?.id ?? tabId;
    chrome.tabs.remove(tabId).catch(ignore);
  }
  await until(tabId, () => false);
}

/** @param {number} tabId */
async function release(tabId) {
  const tab = tabs.get(tabId);
  if (!tab) return;
  await letGo(tabId, tab);
  tabs.delete(tabId);
  await save();
  hooks.send({ method: 'gone', params: { tabId } });
}

/**
 * Releases a tab that cannot be debugged, and says so unless it has simply closed.
 * @param {number} tabId
 */
async function lose(tabId) {
  const tab = tabs.get(tabId);
  if (tab && await chrome.tabs.get(tabId).catch(ignore)) {
    hooks.send({ method: 'detached', params: { tabId, id: tab.lease?.id, shared: tab.shared } });
  }
  await release(tabId);
}

/**
 * @param {number} tabId
 * @param {Tab} tab
 * @param {Tab} [opener]
 * @returns {Promise<object>} what the broker needs to know of the tab
 */
async function attach(tabId, tab, opener) {
  tabs.set(tabId, tab);
  try {
    await chrome.debugger.attach({ tabId }, '1.3');
    const { targetInfo } = /** @type {any} */ (await chrome.debugger.sendCommand({ tabId }, 'Target.getTargetInfo'));
    tab.targetId = targetInfo.targetId;
    await save();
    // A shared tab's opener is none of the lease's business, and a link that was opened in a new tab has none.
    return { tabId, targetInfo: { ...targetInfo, openerId: opener?.targetId, openerFrameId: opener && targetInfo.openerFrameId } };
  } catch (error) {
    await lose(tabId);
    throw error;
  }
}

/**
 * @param {number} tabId
 * @param {Lease} lease
 */
async function group(tabId, lease) {
  const window = await chrome.windows.get((await chrome.tabs.get(tabId)).windowId);
  if (window.type !== 'normal') return;
  const [existing] = (await chrome.tabGroups.query({ windowId: window.id })).filter(group => group.id === lease.groupId);
  const where = existing ? { groupId: existing.id } : { createProperties: { windowId: window.id } };
  lease.groupId = await chrome.tabs.group({ tabIds: tabId, ...where });
  if (!existing) await chrome.tabGroups.update(lease.groupId, { title: lease.name });
}

/** @param {Lease} [lease] every tab without one */
async function releaseAll(lease) {
  for (const [tabId, tab] of tabs) {
    if (!lease || tab.lease === lease) await release(tabId);
  }
}

/** @param {number} tabId */
function leased(tabId) {
  const tab = tabs.get(tabId);
  if (!tab) throw new Error('the extension refuses this tab: it is closed, or it is the owner\'s');
  return tab;
}

/** @param {string} [url] of a whole tab, where Chrome would abort the load and not say why */
function refuseData(url = '') {
  if (/^\s*data:/i.test(url)) throw new Error('an extension cannot load a data URL in a tab: set the page\'s content instead');
}

/** @type {Record<string, (params: any) => Promise<object | void>>} what the broker may ask, apart from CDP */
export const requests = {
  async begin({ id, name }) {
    leases.set(id, { id, name });
  },
  async end({ id }) {
    const lease = leases.get(id);
    leases.delete(id);
    if (lease) await releaseAll(lease);
  },
  async open({ url: wanted, newWindow, width, height }) {
    refuseData(wanted);
    const url = 'about:blank';
    const hasWindow = !newWindow && (await chrome.windows.getAll({ windowTypes: ['normal'] })).length > 0;
    const tab = hasWindow
      ? await chrome.tabs.create({ url, active: false })
      : (await chrome.windows.create({ url, focused: false, width, height }))?.tabs?.[0];
    const tabId = Number(tab?.id);
    const news = await attach(tabId, { shared: false });
    // Commands that reach a tab between two navigations can crash it.
    await until(tabId, ({ status }) => status === 'complete');
    return news;
  },
  async take({ id }) {
    const [tabId] = offered;
    if (!offered.delete(tabId)) return undefined;
    return attach(tabId, { shared: true, lease: leases.get(id) });
  },
  async assign({ tabId, id }) {
    const tab = leased(tabId);
    tab.lease = leases.get(id);
    if (!tab.lease) await release(tabId); // the owner has stopped it meanwhile
    else if (!tab.shared) await group(tabId, tab.lease);
  },
  async release({ tabId }) {
    leased(tabId);
    await release(tabId);
  },
  async window({ tabId }) {
    leased(tabId);
    const { id, left, top, width, height, state } = await chrome.windows.get((await chrome.tabs.get(tabId)).windowId);
    return { windowId: id, bounds: { left, top, width, height, windowState: state } };
  },
};

/**
 * Sends a CDP command. Commands keep their order, since it does not wait before sending one that changes anything.
 * @param {string} address a tab's id, and for a frame or a worker a slash and its session
 * @param {string} method
 * @param {Record<string, any>} params
 */
export async function carry(address, method, params) {
  const [id, sessionId] = address.split('/');
  const tabId = Number(id);
  if (leased(tabId).shared && method === 'Page.close') return void inTurn(() => release(tabId));
  if (method === 'Network.getCookies' && params.urls) await confineCookies(tabId, params.urls);
  if (method === 'Page.navigate' && !sessionId && [undefined, leased(tabId).targetId].includes(params.frameId)) refuseData(params.url);
  return chrome.debugger.sendCommand({ tabId, sessionId }, method, confine(method, params));
}

/**
 * Ends a lease for the owner, without waiting for the broker to agree.
 * @param {string} id
 * @param {'button' | 'banner'} by
 */
export function stop(id, by) {
  hooks.send({ method: 'stopped', params: { id, by } });
  return inTurn(() => requests.end({ id }));
}

/** Leaves the browser as it was found. */
export function reset() {
  offered.clear();
  return inTurn(() => {
    leases.clear();
    return releaseAll();
  });
}

chrome.debugger.onEvent.addListener(({ tabId = 0, sessionId }, method, params) => {
  if (tabs.has(tabId)) hooks.send({ method, params, sessionId: sessionId ? `${tabId}/${sessionId}` : `${tabId}` });
});

// Chrome also detaches from a tab that stays open, if it gets a page or a frame that extensions may not debug.
chrome.debugger.onDetach.addListener(({ tabId = 0 }, reason) => {
  const lease = tabs.get(tabId)?.lease;
  if (lease && reason === 'canceled_by_user') stop(lease.id, 'banner');
  else inTurn(() => lose(tabId));
});

// Only this event names a popup's true opener: openerTabId is whichever tab was in front.
chrome.webNavigation.onCreatedNavigationTarget.addListener(({ sourceTabId, tabId }) => {
  const opener = tabs.get(sourceTabId);
  if (!opener) return;
  const popup = { shared: false, lease: opener.lease };
  tabs.set(tabId, popup);
  const inBack = sendToBack(tabId).catch(ignore);
  inTurn(async () => {
    await inBack;
    if (tabs.has(tabId)) hooks.send({ method: 'adopted', params: await attach(tabId, popup, opener) });
  }).catch(ignore); // it has closed already, or could not be debugged and was closed
});

chrome.tabs.onUpdated.addListener(tabId => {
  if (tabs.has(tabId)) hooks.send({ method: 'changed', params: { tabId } });
  if (tabs.has(tabId) || offered.has(tabId)) hooks.changed();
});

chrome.tabs.onRemoved.addListener(tabId => {
  if (offered.delete(tabId)) hooks.changed();
});
