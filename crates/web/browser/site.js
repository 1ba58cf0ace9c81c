// The npm package as a game gets it: packed, installed in a fresh folder, and served from there.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFile, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { extname, join, resolve } from "node:path";

import { run, start } from "../../../tests/browser/rig.js";

export const ROOT = resolve(import.meta.dirname, "../../..");
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".wasm": "application/wasm" };
const BLANK = `<!doctype html><link rel="icon" href="data:,">
<script type="importmap">{"imports": {"repgraph": "/node_modules/repgraph/src/client.js"}}</script>`;

export async function openSite() {
  const folder = mkdtempSync(join(tmpdir(), "repgraph-"));
  const npm = (...args) => execFileSync("npm", args, { cwd: folder, encoding: "utf8" }).trim();
  const packed = npm("pack", "--silent", join(ROOT, "crates/web/js"));
  writeFileSync(join(folder, "package.json"), '{"type": "module"}');
  npm("install", "--offline", "--no-audit", "--no-fund", `./${packed}`);
  writeFileSync(join(folder, "manifest.json"), run("examples/showcase", "manifest"));
  writeFileSync(join(folder, "blank.html"), BLANK);

  const http = createServer((request, response) => {
    const path = join(folder, new URL(request.url, "http://localhost").pathname);
    readFile(path, (error, file) => {
      response.writeHead(error ? 404 : 200, { "Content-Type": TYPES[extname(path)] ?? "text/plain" }).end(file);
    });
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  const close = () => (http.close(), http.closeAllConnections(), rmSync(folder, { recursive: true }));
  return { folder, origin: `http://127.0.0.1:${http.address().port}`, close };
}

/** Starts the showcase's server. */
export async function serve(origin, movers, ...nats) {
  const { prints, stop } = start("examples/showcase", "serve", origin, String(movers), ...nats);
  const next = async () => JSON.parse((await prints(/^{.*/))[0]);
  return { ...(await next()), nextCounts: next, stop };
}

/**
 * Opens a blank page, in which `join` connects a client and `until` runs its frames up to an event or a condition.
 * Every event is kept in `client.log`.
 */
export async function openBlank(page, origin, { address, health }) {
  await page.open(`${origin}/blank.html`);
  const prepare = async (server, health) => {
    const { connect } = await import("repgraph");
    const text = async (url) => (await fetch(url)).text();
    const fingerprints = (await text(`http://${health}/fingerprints`)).trim().split("\n");
    window.options = { manifest: await text("manifest.json"), server, fingerprints };
    window.join = async (more) => Object.assign(await connect({ ...window.options, ...more }), { log: [] });
    window.until = async (client, goal) => {
      for (;;) {
        client.receive();
        let found = typeof goal === "function" && goal();
        for (const event of client.events()) {
          client.log.push(event);
          client.onEvent?.(event);
          found ||= event.type === goal && event;
        }
        client.transmit();
        if (found) return found;
        if (client.state === "disconnected") throw new Error(`it ended: ${client.log.at(-1).message}`);
        await new Promise(requestAnimationFrame);
      }
    };
  };
  await page.driver.executeScript(prepare, address, health);
}
