// What may be sent to a leased tab. The broker has a policy of its own; this one holds whatever the broker does.

/** These domains stay within a page, apart from the methods in REFUSED. */
const DOMAINS = new Set([
  'Accessibility', 'Animation', 'Audits', 'CSS', 'Console', 'DOM', 'DOMDebugger', 'DOMSnapshot', 'Debugger',
  'DeviceOrientation', 'Emulation', 'EventBreakpoints', 'Fetch', 'IO', 'Input', 'Inspector', 'LayerTree', 'Log',
  'Media', 'Network', 'Overlay', 'Page', 'Performance', 'PerformanceTimeline', 'Profiler', 'Runtime', 'WebAudio',
  'WebAuthn', 'WebMCP',
]);

const REFUSED = new Set([
  'Emulation.addScreen', 'Emulation.removeScreen', 'Emulation.setPrimaryScreen', 'Emulation.updateScreen',
  'Network.clearBrowserCache', 'Network.clearBrowserCookies', 'Network.deleteCookies',
  'Network.deleteDeviceBoundSession', 'Network.enableDeviceBoundSessions', 'Network.getAllCookies',
  'Network.setCookie', 'Network.setCookies', 'Page.bringToFront', 'Page.crash', 'Page.deleteCookie',
  'Page.getCookies', 'Page.setDownloadBehavior',
]);

/** Single methods of other domains. */
const ALLOWED = new Set([
  'Storage.getStorageKey', 'Storage.getStorageKeyForFrame', 'Target.getTargetInfo', 'Target.setAutoAttach',
  'Tracing.end', 'Tracing.getCategories', 'Tracing.recordClockSyncMarker', 'Tracing.start',
]);

const LOADS = new Set(['Fetch.continueRequest', 'Network.loadNetworkResource', 'Page.navigate']);

/** @param {string} url */
export const isWeb = url => /^\s*(https?:|data:|blob:|about:blank($|[?#]))/i.test(url);

/**
 * Throws unless a command stays within its tab.
 * @param {string} method
 * @param {Record<string, any>} params
 * @returns {Record<string, any>} the parameters to send
 */
export function confine(method, params) {
  if (REFUSED.has(method) || !(ALLOWED.has(method) || DOMAINS.has(method.split('.')[0])) || params.perfettoConfig) {
    throw new Error(`the extension refuses ${method}, which could reach beyond the lease's tabs`);
  }
  if (LOADS.has(method) && params.url && !isWeb(params.url)) {
    throw new Error('the extension opens only http, https, data, blob and about:blank URLs');
  }
  if (method === 'Target.getTargetInfo') return {};
  // Shared and service workers also serve the owner's tabs.
  if (method === 'Target.setAutoAttach') return { ...params, filter: [{ type: 'iframe' }, { type: 'worker' }] };
  return params;
}

/**
 * Throws unless the tab shows the site of each URL whose cookies are asked for.
 * @param {number} tabId
 * @param {string[]} urls
 */
export async function confineCookies(tabId, urls) {
  const frames = await chrome.webNavigation.getAllFrames({ tabId }) ?? [];
  const hosts = frames.map(frame => new URL(frame.url).hostname);
  if (!urls.every(url => hosts.includes(new URL(url).hostname))) {
    throw new Error('the extension gives only the cookies of a site that the tab shows: open that site first');
  }
}
