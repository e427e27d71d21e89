// Chrome brings every popup to the front, even that of a background tab. This gives the front back to the owner.

/** @type {{tabId: number, windowId: number}[]} the tabs that were last in front, oldest first */
let history = [];

/** @param {{tabId: number, windowId: number}} tab */
function note(tab) {
  history = [...history.filter(other => other.tabId !== tab.tabId), tab].slice(-100);
}

/** @param {chrome.tabs.QueryInfo} where */
async function noteActive(where) {
  for (const { id, windowId } of await chrome.tabs.query({ ...where, active: true })) {
    if (id && !popups.has(id)) note({ tabId: id, windowId });
  }
}

/** @type {Set<number>} those that are being sent to the back */
const popups = new Set();

chrome.tabs.onActivated.addListener(note);
chrome.tabs.onRemoved.addListener(tabId => { history = history.filter(tab => tab.tabId !== tabId); });
chrome.windows.onFocusChanged.addListener(windowId => { if (windowId >= 0) noteActive({ windowId }); });
noteActive({}).then(() => noteActive({ lastFocusedWindow: true }));

/** @param {number} popupId */
export async function sendToBack(popupId) {
  popups.add(popupId);
  try {
    const { active, windowId } = await chrome.tabs.get(popupId);
    const { focused } = await chrome.windows.get(windowId);
    history = history.filter(tab => !popups.has(tab.tabId));
    const here = history.findLast(tab => tab.windowId === windowId);
    const last = history.at(-1);
    if (active && here) await chrome.tabs.update(here.tabId, { active: true });
    if (active && focused && last && last.windowId !== windowId) await chrome.windows.update(last.windowId, { focused: true });
  } finally {
    popups.delete(popupId);
  }
}
