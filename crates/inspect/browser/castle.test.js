// The page against examples/castle.rs: a `QuicServer` with a gateway, in a world whose Y is up.

import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach, test } from "node:test";

import { classColour } from "../page/palette.js";
import { Page, serve } from "./rig.js";

const page = new Page();
let castle;

before(async () => (castle = await serve("examples/castle", "127.0.0.1:0")));
after(() => Promise.all([page.driver.quit(), castle?.stop()]));
beforeEach(async () => {
  await page.open(castle.url);
  await page.shows("#classes li", ["Knight 6", "Chest 1", "Viewers 5"]);
});
afterEach(async () => assert.deepEqual(await page.complaints(), []));

test("the map looks down Y, at one space at a time", async () => {
  const { pixelOf } = await page.survey();
  await page.sees("#pointer", /^x \S+ · z \S+$/);
  await page.eventually(async () => assert.equal(await page.colourAt(pixelOf(0, -50)), classColour(1)));

  await page.find("#space option[value='7']").click();
  await page.shows("#classes li", ["Knight 1", "Chest 0", "Viewers 0"]);
});

test("the explanation says why sight hides an actor", async () => {
  await page.enter("#find-connection-id", "0");
  const reasons = [
    [3, /a filter excludes it/, /./],
    [4, /it is hidden/, /Hidden yes/],
    [5, /it is concealed from the connection/, /./],
    [6, /has not loaded its streaming level/, /Level 2/],
    [7, /no viewer is in its space/, /Space 7/],
  ];
  for (const [id, reason, fact] of reasons) {
    await page.enter("#find-id", `${id} `);
    await page.sees("#actor-title", new RegExp(`^Knight ${id}$`));
    await page.sees("#explanation", reason);
    await page.sees("#actor-facts", fact);
  }
});

test("an actor that sleeps for some connections lists them, and those that it is awake for", async () => {
  await page.enter("#find-id", "8");
  await page.sees("#actor-facts", /Dormancy sleeps where the game says/);
  await page.shows("#holders li", ["Asleep for 1.0", "Awake for 0.0", "Only gateways know of 3.0"]);
});

test("a viewer's ring picks its connection, and its middle the pawn under it", async () => {
  const { pixelOf } = await page.survey();
  const [x, y] = pixelOf(60, -20);
  await page.pointAt(pixelOf(0, 0)).click().perform();
  await page.sees("#connection-facts", /Schema/);
  await page.sees("#connection-title", /^Connection 1\.0$/);
  for (const radius of [6, 9]) {
    await page
      .pointAt([x + radius, y])
      .click()
      .perform();
    await page.sees("#connection-facts", /Inputs/);
    assert.deepEqual(await page.texts("#connection-title, #actor-title"), ["Connection 0.0", "Actor"]);
  }
  await page.pointAt([x, y]).click().perform();
  await page.sees("#actor-title", /^Knight 2$/);
});

test("a connection's panel has its inputs, its lead, its schema and its gateway", async () => {
  await page.click("#rows tr", /^0\./);
  await page.sees("#connection-facts", /^Schema 1\.1 Inputs [1-9]\d* a second, \S+% late Lead -?\d+ ticks?$/);
  await page.click("#rows tr", /^2\./);
  await page.sees("#connection-facts", /^Schema 1\.0 \(earlier\)$/);

  await page.click("#rows tr", /^3\./);
  await page.sees("#connection-facts", /^Schema 1\.1 Gateway east$/);
  await page.sees("#connection-text", /Only its gateway knows what it holds\.$/);
  await page.sees("#bytes-note", /^on its gateway$/);
  await page.sees("#gateway-rows tr", /^east 1 8 \d+ ticks?$/);
  await page.enter("#find-id", "1");
  await page.sees("#explanation", /^Not known: .*only the gateway "east" knows/);
});

test("a connection's own bytes are shown by class, property and call", async () => {
  await page.click("#rows tr", /^1\./);
  await page.sees("#bytes-of", /^To 1\.0/);
  await page.sees("#bytes li", /Whisper [\d.]+ B/);
  await page.click("#bytes li", /^▸ Knight /);
  await page.sees("#bytes li", /Knight\.breath [\d.]+ B/);

  await page.click("#rows tr", /^0\./);
  await page.sees("#bytes-of", /^To 0\.0/);
  await page.sees("#bytes li", /Knight\.breath [\d.]+ B/);
  assert.ok(!(await page.texts("#bytes .name")).includes("Whisper"));
  await page.find("#bytes-of option[value=all]").click();
  await page.sees("#bytes li", /Whisper [\d.]+ B/);
});

test("an id that no connection has is said to be that, in place of its bytes", async () => {
  await page.enter("#find-connection-id", "77");
  await page.sees("#bytes-note", /^no such connection$/);
});

test("the table has room for its rows in a window of any width", async () => {
  for (const width of [1366, 1024, 830, 500]) {
    await page.open(castle.url, width, 700);
    await page.sees("#gateway-rows tr", /^east/);
    await page.eventually(async () => assert.ok((await page.find("#table-scroll").getRect()).height > 100, `${width}`));
  }
});

test("the nodes for groups and for one connection show their counts", async () => {
  await page.sees("#graph li", /Groups 3$/);
  await page.sees("#graph li", /ForConnection 2$/);
});

test("one who joins gets a row, which keeps its place under the pointer when they leave", async () => {
  castle.pressEnter();
  await page.click("#rows tr", /^4\.0/);
  await page.sees("#states li", /^Awake [1-9]/);
  castle.pressEnter();
  await page.sees("#connection-text", /^No connection has this id\. It may have ended\.$/);
  await page.shows("#rows .ended .id", ["4.0"]);
  await page.pointAt([300, 300]).perform();
  await page.shows("#rows .id", ["0.0", "1.0", "2.0", "3.0"]);
});
