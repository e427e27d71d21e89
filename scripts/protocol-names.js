// Usage: protocol-names.js PORT > devtools/protocol.json. Lists the commands and events of a Chrome with that debugging port.
const names = list => list?.map(({ name }) => ({ name }));

fetch(`http://127.0.0.1:${process.argv[2]}/json/protocol`).then(response => response.json()).then(({ version, domains }) => {
  const lines = domains.map(({ domain, commands, events }) => JSON.stringify({ domain, commands: names(commands), events: names(events) }));
  console.log(`{"version":${JSON.stringify(version)},"domains":[\n${lines.join(',\n')}\n]}`);
});
