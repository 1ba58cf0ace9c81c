// The npm package's size and frame time, and what a browser costs the server: npm run bench
// Build the server first: cargo build --workspace --examples. BUILD=release takes it from a release build.
/* global join, until */

import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { brotliCompressSync, gzipSync } from "node:zlib";

import { Page, start } from "../../../tests/browser/rig.js";
import { openBlank, openSite, serve } from "./site.js";

const [CONNECTIONS, SECONDS] = [30, 6];
/** Chromium acks by itself after a quarter of a round trip, unless it has something to send by then. */
const ROUND_TRIPS_MS = [0, 30, 60, 100];
const [page, site] = [new Page(), await openSite()];

function size() {
  const folder = joinPath(site.folder, "node_modules/repgraph");
  const scripts = readdirSync(joinPath(folder, "src")).filter((name) => name.endsWith(".js"));
  const files = [["repgraph.wasm"], scripts.map((name) => `src/${name}`)].map((names) =>
    Buffer.concat(names.map((name) => readFileSync(joinPath(folder, name)))),
  );
  const kB = (compress) => Math.round(files.reduce((sum, file) => sum + compress(file).length, 0) / 1000);
  console.log(
    `size: ${kB(brotliCompressSync)} kB with Brotli, ${kB((file) => gzipSync(file, { level: 9 }))} kB with gzip`,
  );
}

async function frameTime() {
  const server = await serve(site.origin, 500);
  await openBlank(page, site.origin, server);
  const frames = await page.driver.executeScript(async () => {
    const [client, frames] = [await join(), []];
    await until(client, () => client.actors.length === 500);
    while (frames.length < 1020) {
      await new Promise(requestAnimationFrame);
      const began = performance.now();
      let events = 0;
      client.receive();
      for (const event of client.events()) events += Number(event.type === "changed");
      client.positions();
      client.transmit();
      frames.push({ ms: performance.now() - began, events });
    }
    return frames.slice(120);
  });
  for (const [which, some] of [
    ["all frames", frames],
    ["frames that take in a whole tick", frames.filter((it) => it.events === 500)],
  ]) {
    const times = some.map(({ ms }) => ms).sort((a, b) => a - b);
    const [mean, p99] = [times.reduce((a, b) => a + b) / times.length, times[Math.floor(times.length * 0.99)]];
    console.log(`500 movers, ${times.length} ${which}: mean ${mean.toFixed(2)} ms, p99 ${p99.toFixed(1)} ms`);
  }
  await server.stop();
}

/** A way to the server with this round trip. */
async function delay(address, rttMs) {
  const [front, backs, [host, port]] = [createSocket("udp4"), new Map(), address.split(":")];
  const later = (send) => (rttMs ? setTimeout(() => backs.size && send(), rttMs / 2) : send());
  front.on("message", (bytes, from) => {
    if (!backs.has(from.port)) {
      const back = createSocket("udp4").on("message", (reply) => later(() => front.send(reply, from.port, host)));
      backs.set(from.port, back);
    }
    later(() => backs.get(from.port).send(bytes, Number(port), host));
  });
  await once(front.bind(0, host), "listening");
  const close = () => ([front, ...backs.values()].forEach((socket) => socket.close()), backs.clear());
  return { address: `${host}:${front.address().port}`, close };
}

/** The server's processor time and packets in a second, with these connections and 50 movers. */
async function cost(connect, connections, rttMs) {
  const server = await serve(site.origin, 50);
  const link = await delay(server.address, rttMs);
  const leave = await connect({ ...server, address: link.address });
  while ((await server.nextCounts()).connections < connections);
  const counts = [];
  while (counts.length < SECONDS + 2) counts.push(await server.nextCounts());
  await Promise.all([leave(), server.stop()]);
  link.close();
  const [first, last] = [counts[1], counts.at(-1)];
  if (last.connections !== connections) throw new Error(`only ${last.connections} stayed`);
  return Object.fromEntries(
    ["cpuMs", "packetsIn", "packetsOut"].map((name) => [name, (last[name] - first[name]) / SECONDS]),
  );
}

const native = ({ address, fingerprint }) =>
  start("examples/showcase", "join", address, fingerprint, String(CONNECTIONS)).stop;

async function browsers(server) {
  await openBlank(page, site.origin, server);
  const script = async (count) => {
    while (count--) (await join()).run(() => {});
  };
  await page.driver.executeScript(script, CONNECTIONS);
  return () => page.open("about:blank");
}

try {
  size();
  await frameTime();
  const idle = await cost(() => () => {}, 0, 0);
  for (const rttMs of ROUND_TRIPS_MS) {
    const [own, web] = [await cost(native, CONNECTIONS, rttMs), await cost(browsers, CONNECTIONS, rttMs)];
    const each = ({ cpuMs, packetsIn, packetsOut }) =>
      `${((cpuMs - idle.cpuMs) / CONNECTIONS).toFixed(2)} ms, ` +
      `${Math.round(packetsIn / CONNECTIONS)} packets in and ${Math.round(packetsOut / CONNECTIONS)} out`;
    const ratio = ((web.cpuMs - idle.cpuMs) / (own.cpuMs - idle.cpuMs)).toFixed(2);
    console.log(`a connection's second at ${rttMs} ms: native ${each(own)}; browser ${each(web)}; ratio ${ratio}`);
  }
} finally {
  await page.driver.quit();
  site.close();
}
