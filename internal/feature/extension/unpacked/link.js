// The connection to the broker. Each side proves that it has the secret in pairing.json, and neither sends it.

/** The version of these messages. The broker refuses another. */
const VERSION = 1;

/** How long whatever listens on the port has to prove that it is the broker, in milliseconds. */
const PATIENCE = 10_000;

/** @param {ArrayBuffer | Uint8Array<ArrayBuffer>} bytes */
const hex = bytes => Array.from(new Uint8Array(bytes), byte => byte.toString(16).padStart(2, '0')).join('');

/**
 * @param {string} secret
 * @param {unknown[]} parts
 */
async function sign(secret, ...parts) {
  const encoder = new TextEncoder();
  const algorithm = { name: 'HMAC', hash: 'SHA-256' };
  const key = await crypto.subtle.importKey('raw', encoder.encode(secret), algorithm, false, ['sign']);
  return hex(await crypto.subtle.sign('HMAC', key, encoder.encode(`${parts.join(' ')}\n`)));
}

/**
 * @param {WebSocket} socket
 * @returns {Promise<Record<string, string>>} the broker's next message, unless that is a refusal
 */
async function hear(socket) {
  const message = JSON.parse(await new Promise((resolve, reject) => {
    socket.onmessage = event => resolve(event.data);
    socket.onclose = () => reject(new Error('The broker did not accept this extension. Reload it at chrome://extensions.'));
  }));
  if (message.refusal) throw new Error(message.refusal);
  return message;
}

/**
 * Connects to the broker. Its commands follow at once, so set onmessage before waiting for anything else.
 * @returns {Promise<WebSocket | undefined>} nothing while no broker listens
 */
export async function connect() {
  // Read on each attempt, since the broker moves if its port is taken.
  const { port, secret } = await (await fetch('pairing.json')).json();
  // Chrome would list each failed WebSocket among the extension's errors, and delay the next.
  const probe = fetch(`http://127.0.0.1:${port}/`, { mode: 'no-cors', signal: AbortSignal.timeout(PATIENCE) });
  if (!await probe.catch(() => false)) return undefined;

  const socket = new WebSocket(`ws://127.0.0.1:${port}/`);
  const timer = setTimeout(() => socket.close(), PATIENCE);
  try {
    const nonce = hex(crypto.getRandomValues(new Uint8Array(32)));
    socket.onopen = () => socket.send(JSON.stringify({ nonce }));
    const broker = await hear(socket);
    if (broker.proof !== await sign(secret, 'broker', port, nonce, broker.nonce)) {
      throw new Error(`The program on port ${port} is not the broker that wrote this extension.`);
    }
    socket.send(JSON.stringify({ version: VERSION, proof: await sign(secret, 'extension', port, nonce, broker.nonce) }));
    await hear(socket);
    return socket;
  } catch (error) {
    socket.close();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}
