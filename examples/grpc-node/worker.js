// A worker with no SDK and no brokerctl. It holds a lease with a gRPC client made from proto/, and gives the grant's
// cdp_url to Playwright, which prints a page's title.
// Usage: node examples/grpc-node/worker.js URL
const { randomUUID } = require('node:crypto');
const path = require('node:path');
const grpc = require('@grpc/grpc-js');
const protoLoader = require('@grpc/proto-loader');
const { chromium } = require('playwright-core');

/** @import { ProtoGrpcType } from 'generated/lease_service' */
/** @import { Grant__Output as Grant } from 'generated/browserbroker/v1/Grant' */
/** @import { HoldResponse__Output as HoldResponse } from 'generated/browserbroker/v1/HoldResponse' */
/** @import { LeaseServiceClient } from 'generated/browserbroker/v1/LeaseService' */

/** @param {string} address */
function connect(address) {
  const definition = protoLoader.loadSync('browserbroker/v1/lease_service.proto', {
    includeDirs: [path.join(__dirname, '../../proto')], defaults: true, oneofs: true, enums: String, longs: Number,
  });
  const api = /** @type {ProtoGrpcType} */ (/** @type {unknown} */ (grpc.loadPackageDefinition(definition)));
  return new api.browserbroker.v1.LeaseService(address, grpc.credentials.createInsecure());
}

/**
 * Runs work while it holds a lease. If the lease ends first, it throws the reason.
 * @param {LeaseServiceClient} service
 * @param {(grant: Grant) => Promise<void>} work
 */
async function withLease(service, work) {
  const hold = service.hold();
  hold.write({ acquire: { requestId: randomUUID(), options: { labels: { worker: 'node-example' } } } });
  /** @type {NodeJS.Timeout | undefined} */
  let heartbeats;
  /** @type {Promise<void> | undefined} */
  let working;
  try {
    for await (const { queued, grant, end } of /** @type {AsyncIterable<HoldResponse>} */ (hold)) {
      if (queued) console.error(`number ${queued.position} in the queue`);
      if (grant?.ttl) {
        const ttl = grant.ttl.seconds * 1000 + grant.ttl.nanos / 1e6;
        heartbeats = setInterval(() => hold.write({ heartbeat: {} }), ttl / 3);
        working = work(grant);
        working.catch(() => {}).then(() => hold.write({ release: {} }));
      }
      if (end?.reason === 'END_REASON_RELEASED') return await working;
      if (end) throw new Error(`the lease ended: ${end.message}`);
    }
    throw new Error('the broker closed the stream');
  } finally {
    clearInterval(heartbeats);
  }
}

/** @param {string} url */
async function main(url) {
  if (!url) throw new Error('usage: node worker.js URL');
  const service = connect(process.env.BROKER_ADDR || '127.0.0.1:7070');
  try {
    await withLease(service, async grant => {
      const browser = await chromium.connectOverCDP(grant.cdpUrl);
      const page = await browser.newPage();
      await page.goto(url);
      console.log(await page.title());
      await browser.close();
    });
  } finally {
    service.close();
  }
}

main(process.argv[2]).catch(error => {
  console.error(error.message);
  process.exitCode = 1;
});
