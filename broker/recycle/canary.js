/* exported survey */

// Runs in the canary's page, and in a frame of another site inside it, whose storage is a partition.

/** @param {IDBRequest} request */
const opened = request => new Promise((onsuccess, onerror) => Object.assign(request, { onsuccess, onerror }));
const { storageBuckets } = /** @type {any} */ (navigator);

/**
 * How to fill each kind of storage, and how to tell that it holds something.
 * @type {Record<string, [() => unknown, () => unknown]>}
 */
const kinds = {
  cookies: [() => { document.cookie = 'a=1; max-age=999; Secure; SameSite=None; Partitioned'; }, () => document.cookie],
  localStorage: [() => localStorage.setItem('a', '1'), () => localStorage.length],
  sessionStorage: [() => sessionStorage.setItem('a', '1'), () => sessionStorage.length],
  indexedDB: [() => opened(indexedDB.open('a')), async () => (await indexedDB.databases()).length],
  caches: [() => caches.open('a'), () => caches.has('a')],
  files: [
    async () => (await navigator.storage.getDirectory()).getFileHandle('a', { create: true }),
    async () => (await navigator.storage.getDirectory()).getFileHandle('a'),
  ],
  buckets: [() => storageBuckets.open('a'), async () => (await storageBuckets.keys()).length],
  serviceWorkers: [
    () => navigator.serviceWorker.register('/worker.js').then(() => navigator.serviceWorker.ready),
    () => navigator.serviceWorker.getRegistration(),
  ],
};

/**
 * Lists the kinds that hold something. One that the browser lacks, or does not let a frame use, is not listed.
 * @param {boolean} fill
 */
async function found(fill) {
  const holding = await Promise.all(Object.entries(kinds).map(async ([name, [write, read]]) => {
    try {
      if (fill) await write();
      return await read() ? [name] : [];
    } catch {
      return [];
    }
  }));
  return holding.flat();
}

/**
 * @param {boolean} fill
 * @param {string} frameURL
 */
async function survey(fill, frameURL) {
  const frame = Object.assign(document.createElement('iframe'), { src: `${frameURL}#${fill}` });
  /** @type {Promise<string[]>} */
  const inFrame = new Promise(resolve => { onmessage = event => resolve(event.data); });
  document.documentElement.append(frame);
  return [...await found(fill), ...(await inFrame).map(name => `${name} of a frame`)];
}

if (parent !== window) found(location.hash === '#true').then(names => parent.postMessage(names, '*'));
