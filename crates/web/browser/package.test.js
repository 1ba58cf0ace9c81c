// The npm package in Chromium, against a real server.
/* global join, until, options */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { after, test } from "node:test";

import { build } from "vite";

import { Page, run } from "../../../tests/browser/rig.js";
import { openBlank, openSite, ROOT, serve } from "./site.js";

const MOVERS = 100;
const [page, site] = [new Page(), await openSite()];
const server = await serve(site.origin, MOVERS);
after(() => Promise.all([page.driver.quit(), server.stop(), site.close()]));

async function inPage(script) {
  await openBlank(page, site.origin, server);
  return page.driver.executeScript(script);
}

test("positions are sampled into one array, between the server's ticks", async () => {
  const frames = await inPage(async () => {
    const [client, frames] = [await join(), []];
    await until(client, () => client.isCaughtUp && client.viewTick > client.log.at(-1)?.tick - 5);
    await until(client, () => frames.push([...client.positions()]) === 90);
    const heights = client.actors.map((actor) => [actor.index, actor.state.position[2], actor.sample().position[2]]);
    return { frames: frames.slice(60), heights };
  });
  assert.equal(frames.heights.length, MOVERS);
  for (const positions of frames.frames) {
    for (const [index, height, sampled] of frames.heights) {
      const [x, y, z] = positions.slice(3 * index);
      assert.ok(Math.abs(Math.hypot(x, y) - 5) < 0.5 && z === height && sampled === height, `${x} ${y} ${z}`);
    }
  }
  const isOffTheGrid = ([x]) => Math.abs(x * 100 - Math.round(x * 100)) > 0.01;
  assert.ok(frames.frames.some(isOffTheGrid) && new Set(frames.frames.map(([x]) => x)).size > 10);
});

test("a value of every type goes to Rust and comes back, and a wrong one is named", async () => {
  const { seen, isSame, errors } = await inPage(async () => {
    const client = await join();
    await until(client, "connected");
    const echo = {
      ...{ seen: "\ufeffé\0", flag: true, small: -128, wide: 2n ** 64n - 1n, exact: 0.1, rotation: [0, 0, 0, 1] },
      ...{ target: 7n, bytes: Uint8Array.of(1, 255), maybe: { value: null }, pair: [3, "<b>"], words: ["a", ""] },
      ...{ scores: new Map([["x", -5n]]), mood: "Cross" },
      orders: [
        { variant: "Wait" },
        { variant: "Go", value: [1, 2, 3] },
        { variant: "Say", value: { line: "hi", times: 2n } },
      ],
    };
    const wrongs = [{ small: 128 }, { mood: "Glad" }, { words: ["a", 1] }, { exact: NaN }, { seen: "x".repeat(5000) }];
    const attempts = [...wrongs.map((wrong) => ["Echo", { ...echo, ...wrong }]), ["Nope"], ["Equip", 1]];
    const errors = attempts.map((words) => {
      try {
        client.send(...words);
      } catch ({ message }) {
        return message;
      }
    });
    client.send("Echo", echo);
    const { value } = await until(client, "message");
    const text = (it) =>
      JSON.stringify({ ...it, seen: 0 }, (_, part) =>
        typeof part === "bigint" ? `${part}n` : part instanceof Map ? [...part] : part,
      );
    return { seen: value.seen, isSame: text(value) === text(echo), errors };
  });
  const expected =
    'Echo { seen: "\\u{feff}é\\0", flag: true, small: -128, wide: 18446744073709551615, exact: 0.1, ' +
    "rotation: Quat(0.0, 0.0, 0.0, 1.0), target: ActorRef(7), bytes: [1, 255], maybe: Some(None), " +
    'pair: (3, "<b>"), words: ["a", ""], scores: {"x": -5}, mood: Cross, ' +
    'orders: [Wait, Go(Vec3(1.0, 2.0, 3.0)), Say { line: "hi", times: 2 }] }';
  assert.deepEqual([seen, isSame], [expected, true]);
  const complaints = [
    /Echo.small must be a whole number that fits an i8/,
    /Echo.mood must be one of Calm, Cross/,
    /Echo.words\[1\] must be a string/,
    /NaN/,
    /5000.*4096/,
    /no call "Nope"/,
    /Equip is a server call/,
  ];
  complaints.forEach((complaint, at) => assert.match(errors[at], complaint));
});

test("a player steers its hero, calls on it, sees a component come and go, and is told of its end", async () => {
  const story = await inPage(async () => {
    const [client, story] = [await join({ login: "Ada" }), []];
    const hero = await until(client, () => client.actors.find((actor) => actor.isPossessed));
    const plain = (state) => ({ ...state, position: undefined, since: state.since?.toString() });
    story.push([hero.className, hero.isOwned, client.actor(hero.id) === hero, JSON.stringify(plain(hero.state))]);
    let sent;
    await until(client, () => {
      while (client.nextInputTick) sent = client.sendInput({ x: 0.3 });
      return hero.state.position[0] > 1;
    });
    story.push(sent);
    client.onEvent = (event) => {
      if (event.type === "changed" && event.actor === hero && event.has("Shield")) {
        story.push([event.has("name"), event.old().charge, event.old().Shield, JSON.stringify(plain(hero.state))]);
      }
    };
    for (const charge of [500, null]) {
      client.call(hero, "Equip", charge);
      await until(client, () => hero.state.Shield === (charge !== null));
    }
    client.call(hero, "Leave");
    const removed = await until(client, "removed");
    story.push([removed.reason, hero.isHeld, hero.state.name, client.actors.every((it, at) => it.index === at)]);
    story.push(client.log.filter(({ type }) => type === "call").map(({ name, actor }) => [name, actor === hero]));
    return [...story, await until(client, "disconnected")];
  });
  assert.deepEqual(story, [
    ["Hero", true, true, '{"name":"Ada","charge":1,"Shield":false}'],
    { x: 0.25 },
    [false, 1, false, '{"name":"Ada","charge":2,"Shield":true,"Shield.charge":500,"since":"18446744073709551615"}'],
    [false, 2, true, '{"name":"Ada","charge":3,"Shield":false}'],
    ["destroyed", false, "Ada", true],
    [
      ["Cheer", true],
      ["Cheer", true],
    ],
    { type: "disconnected", reason: "byServer", message: "closed by the server: you asked to leave" },
  ]);
});

test("a wrong hash and another schema each end with their cause", async () => {
  const [wrongHash, otherSchema] = await inPage(async () => {
    const manifest = { ...JSON.parse(options.manifest), checksum: undefined };
    manifest.classes[0].properties.pop();
    const ending = async (more) => until(await join(more), "disconnected");
    return [await ending({ fingerprints: ["ab".repeat(32)] }), await ending({ manifest })];
  });
  assert.equal(wrongHash.reason, "transport");
  assert.match(wrongHash.message, /cannot connect to 127.0.0.1:\d+.*certificate is not the expected one/);
  assert.equal(otherSchema.reason, "mismatch");
  assert.match(otherSchema.message, /Mover.yaw/);
});

test("a client waits for its first frame, and leaves if a frame throws", async () => {
  const story = await inPage(async () => {
    const client = await join({ timeoutMs: 1000 });
    await new Promise((resolve) => setTimeout(resolve, 3500));
    const story = [client.state];
    const { promise, resolve } = Promise.withResolvers();
    addEventListener("error", (event) => (event.preventDefault(), resolve()));
    client.run(() => {
      const change = [...client.events()].find((event) => event.type === "changed");
      if (!change) return;
      story.push(change.has("position"), change.has("name"));
      throw new Error("oops");
    });
    await promise;
    return [...story, client.state];
  });
  assert.deepEqual(story, ["connecting", true, false, "disconnected"]);
});

test("a page of a foreign origin is kept out, and counted", async () => {
  await openBlank(page, site.origin.replace("127.0.0.1", "localhost"), server);
  const { message } = await page.driver.executeScript(async () => until(await join(), "disconnected"));
  assert.match(message, /does not allow pages from http:\/\/localhost:\d+/);
  await page.eventually(async () => assert.equal((await server.nextCounts()).foreignOrigins, 1));
});

test("bad options, and a browser with no WebTransport, are errors at the start", async () => {
  const errors = await inPage(async () => {
    const failure = (more) => join(more).then(() => "none", String);
    const wrongs = [
      { server: "ws://x:1" },
      { fingerprints: ["abc"] },
      { manifest: "{" },
      { manifest: "game.json" },
      { login: 5 },
    ];
    const errors = await Promise.all(wrongs.map(failure));
    delete window.WebTransport;
    return [...errors, await failure()];
  });
  const complaints = [
    /HOST:PORT/,
    /64 hexadecimal/,
    /not a manifest/,
    /not its address/,
    /login must be/,
    /^NotSupportedError/,
  ];
  complaints.forEach((complaint, at) => assert.match(errors[at], complaint));
});

test("the manual's game passes the type check, is bundled, and plays", async () => {
  const inSite = (name) => joinPath(site.folder, name);
  const [, snippet] = /```ts\n(.*?)```/s.exec(readFileSync(joinPath(ROOT, "docs/browsers.md"), "utf8"));
  const local = snippet.replace("127.0.0.1:4433", server.address).replace("127.0.0.1:8080", server.health);
  const mistakes = [
    'client.send("Equip", 1);',
    'client.call(client.actors[0], "Equip", "much");',
    "client.sendInput({ y: 1 });",
    "client.actors[0].state.yaw;",
  ];
  const wrong = `export function wrong() {\n${mistakes.map((line) => `// @ts-expect-error\n${line}\n`).join("")}}`;
  writeFileSync(inSite("main.ts"), `${local}\n${wrong}`);
  writeFileSync(inSite("game.d.ts"), run("repgraph", "schema", "types", inSite("manifest.json")));
  writeFileSync(inSite("index.html"), '<!doctype html><script type="module" src="main.ts"></script>');
  const flags = "--strict --noEmit --target es2023 --module preserve --moduleResolution bundler main.ts";
  execFileSync(joinPath(ROOT, "node_modules/.bin/tsc"), flags.split(" "), { cwd: site.folder, stdio: "inherit" });
  await build({ root: site.folder, base: "./", logLevel: "error" });
  await page.open(`${site.origin}/dist/index.html`);
  await page.sees("body", /^Ada is at x = [1-9]/);
});
