// Describes the page or worker that loads it. `report` has the values as its first script saw them.
globalThis.probe = async () => {
  const { locale, timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const { userAgent, language } = navigator;
  const header = name => fetch(`/header/${name}`).then(response => response.text());
  const accepted = (await header('Accept-Language')).split(',')[0];
  return [userAgent, await header('User-Agent'), language, accepted, locale, timeZone].join(' ');
};
globalThis.report = globalThis.probe();

// A page or worker that page.js started answers on the channel that its URL names. A cross-site frame cannot.
globalThis.report.then(report => {
  if (globalThis.parent && parent !== self) parent.postMessage(report, '*');
  else new BroadcastChannel(location.search).postMessage(report);
});
