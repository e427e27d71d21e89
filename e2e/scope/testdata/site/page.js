// Starts each kind of target that a page can start, and resolves to its report.
const named = kind => `${location.search || '?'}-${kind}`;
const message = source => new Promise(resolve => { source.onmessage = event => resolve(event.data); });

function starter(kind, begin) {
  return () => {
    const answer = message(new BroadcastChannel(named(kind)));
    globalThis[`${kind}Handle`] = begin(named(kind)); // or it may be collected
    return answer;
  };
}

globalThis.start = {
  popup: starter('popup', query => open(`page.html${query}`)),
  noopener: starter('noopener', query => open(`page.html${query}`, '', 'noopener')),
  dedicated: starter('dedicated', query => new Worker(`probe.js${query}`)),
  shared: starter('shared', query => new SharedWorker(`probe.js${query}`)),
  service: starter('service', query => navigator.serviceWorker.register(`probe.js${query}`)),
  frame() {
    const url = new URL(`page.html${named('frame')}`, location);
    url.hostname = url.hostname === 'localhost' ? '127.0.0.1' : 'localhost';
    document.body.append(Object.assign(document.createElement('iframe'), { src: url }));
    return message(window);
  },
};

globalThis.startAll = () => Promise.all(['frame', 'dedicated', 'shared', 'service'].map(kind => globalThis.start[kind]()));
