// Usage: node workload.mjs URL PASSWORD
// Profiles itself with the Pyroscope Node.js SDK until its standard input closes.
import process from 'node:process';
import { setImmediate } from 'node:timers/promises';

import Pyroscope from '@pyroscope/nodejs';

function hotLoop() {
  let total = 0;
  for (let number = 0; number < 20_000_000; number++) total = (total * 31 + number) % 1_000_003;
  return total;
}

Pyroscope.init({
  appName: 'shop.node',
  serverAddress: process.argv[2],
  basicAuthUser: 'anyone',
  basicAuthPassword: process.argv[3],
  tags: { region: 'eu-west' },
  flushIntervalMs: 1000,
  wall: { collectCpuTime: true },
});
Pyroscope.start();
process.stdin.resume();
let kept = [];
while (!process.stdin.readableEnded) {
  Pyroscope.wrapWithLabels({ route: '/checkout' }, hotLoop);
  kept = [...kept.slice(-4), new Array(100_000).fill(0)];
  await setImmediate();
}
// Pyroscope.stop() throws if it comes just as an upload is due.
process.exit(0);
