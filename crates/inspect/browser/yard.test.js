// The page against examples/yard.rs, in which nothing moves.

import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach, test } from "node:test";

import { Key } from "selenium-webdriver";

import { classColour, STATES } from "../page/palette.js";
import { Page, serve } from "./rig.js";

const [AWAKE, PENDING, DORMANT, WAITING] = STATES.map(({ colour }) => colour);
const ROCK = classColour(0);
const MARKUP = "<img id=markup src=icon.svg><b>Signs</b>";
const SIGN_ID = "18446744073709551614";

const page = new Page();
let yard;

before(async () => (yard = await serve("examples/yard", "127.0.0.1:0")));
after(() => Promise.all([page.driver.quit(), yard?.stop()]));
beforeEach(async () => {
  await page.open(yard.url);
  await page.sees("#classes li", /^Rock 2$/);
});
afterEach(async () => assert.deepEqual(await page.complaints(), []));

const isPainted = (pixel, colour) => page.eventually(async () => assert.equal(await page.colourAt(pixel), colour));
const assertNear = (a, b, slack) => assert.ok(Math.hypot(a[0] - b[0], a[1] - b[1]) <= slack, `${a} is not near ${b}`);
const idsInTable = (ids) => page.shows("#rows .id", ids);

test("the map shows the whole world, with actors by class, viewers and cells", async () => {
  const { pixelOf } = await page.survey();
  await isPainted(pixelOf(200, 100), ROCK);
  await isPainted(pixelOf(-100, -40), classColour(1));
  assert.deepEqual(await page.texts("#classes li"), ["Rock 2", "Door 2", "Bee 100", "Viewers 3"]);
  assert.deepEqual(await page.texts("#cell"), ["Cells of 37.5"]);
  assert.notEqual(await page.colourAt(pixelOf(145, 33)), await page.colourAt(pixelOf(155, 33)), "the hive's cell");
});

test("the map has its size before any report comes, so that the first fit holds", async (context) => {
  const source = `addEventListener("DOMContentLoaded", () => (window.firstHeight = window.map.clientHeight))`;
  const script = await page.driver.sendAndGetDevToolsCommand("Page.addScriptToEvaluateOnNewDocument", { source });
  context.after(() => page.driver.sendDevToolsCommand("Page.removeScriptToEvaluateOnNewDocument", script));
  await page.open(yard.url);
  await page.sees("#totals", /^Actors 105/);
  const [first, last] = await page.driver.executeScript(() => [window.firstHeight, window.map.clientHeight]);
  assert.equal(first, last);
});

test("dragging and the arrow keys pan, and a drag picks nothing", async () => {
  const [x, y] = (await page.survey()).pixelOf(-100, 40).map(Math.round);
  await page
    .pointAt([x, y])
    .press()
    .move({ x: x + 120, y: y + 50 })
    .release()
    .perform();
  await isPainted([x + 120, y + 50], ROCK);
  assert.notEqual(await page.colourAt([x, y]), ROCK);

  await page.find("#map").sendKeys(Key.ARROW_RIGHT);
  await isPainted([x + 60, y + 50], ROCK);
  assert.deepEqual(await page.texts("#actor-title"), ["Actor"]);
});

test("the wheel zooms about the pointer, and then only what is in view is sent", async () => {
  const whole = await page.survey();
  const [x, y] = whole.pixelOf(-100, 40).map(Math.round);
  await page.driver.actions().scroll(x, y, 0, -800).perform();
  await page.sees("#classes li", /^Bee 0$/);
  const close = await page.survey();
  assert.ok(Math.abs(close.scale / whole.scale - 4) < 0.1, `it zoomed by ${close.scale / whole.scale}`);
  assertNear(close.pixelOf(-100, 40), [x, y], 4);

  await page.find("#zoom-out").click();
  assert.ok(Math.abs(close.scale / (await page.survey()).scale - 1.5) < 0.05);
  await page.find("#fit").click();
  await page.sees("#classes li", /^Bee 100$/);
  assertNear((await page.survey()).pixelOf(200, 100), whole.pixelOf(200, 100), 1);
});

test("picking a viewer shows its range, and colours its actors by state", async () => {
  const { pixelOf } = await page.survey();
  await page.pointAt(pixelOf(-100, 0)).click().perform();
  await page.sees("#connection-title", /^Connection 0\.\d+$/);
  await isPainted(pixelOf(-100, 40), AWAKE);
  await isPainted(pixelOf(-140, 0), PENDING);
  await isPainted(pixelOf(-100, -40), DORMANT);
  await page.sees("#states", /^Awake 2 Pending 1 Dormant 1 Waiting on the budget 0/);
  assert.notEqual(await page.colourAt(pixelOf(200, 100)), ROCK, "what it does not hold is dimmed");
  assert.notEqual(await page.colourAt(pixelOf(-44, 10)), await page.colourAt(pixelOf(-39, 10)), "the range's edge");

  await page.find("#map").sendKeys(Key.ESCAPE);
  await isPainted(pixelOf(200, 100), ROCK);
});

test("picking a row goes to its viewer, and shows what waits on the budget", async () => {
  await page.click("#rows tr", /^1\./);
  await page.sees("#states li", /^Waiting on the budget [1-9]\d$/);
  await page.sees("#connection-text", /of 2 kB\/s$/);
  await page.sees("#rows [aria-current=true].saturated", /^1\./);
  const [{ pixelOf }, map] = [await page.survey(), await page.find("#map").getRect()];
  assertNear(pixelOf(100, 0), [map.x + map.width / 2, map.y + map.height / 2], 2);
  await isPainted(pixelOf(115, 0), WAITING);
});

test("picking an actor explains it in words, for whichever connection is picked", async () => {
  const { pixelOf } = await page.survey();
  await page.pointAt(pixelOf(-100, -40)).click().perform();
  await page.sees("#actor-title", /^Door 3$/);
  await page.sees(
    "#actor-facts",
    /Position -100\.0, -40\.0, 0\.0 Cull distance 60 Dormancy sleeps wherever it has arrived/,
  );

  await page.pointAt(pixelOf(-100, 0)).click().perform();
  await page.sees("#explanation", /^Relevant: it is in range.* 40\.0 away.*The client holds it asleep\.$/);
  await page.click("#rows tr", /^1\./);
  await page.sees("#explanation", /^Not relevant: it is out of range.*The client does not hold it\.$/);

  await page.find("#find-id").sendKeys("999", Key.ENTER);
  await page.sees("#explanation", /^No living actor has this id\.$/);
});

test("a sleeper's panel says who has it asleep, and who is owed what", async () => {
  await page.enter("#find-id", "3");
  await page.shows("#holders li", ["Asleep for 0.0"]);
  await page.enter("#find-id", "4");
  await page.sees("#holders li", /^Waits for an ack from 0\.0$/);
  await page.enter("#find-id", "50");
  await page.click("#holders li button", /^1\.0$/);
  await page.sees("#holders li", /^An update is owed to 1\.0$/);
  await page.sees("#connection-title", /^Connection 1\.0$/);
});

test("the shading has a key", async () => {
  await page.sees("#shading", /^Actors in a cell 1 100$/);
});

test("the page's own time is shown apart, and the dearest part comes first", async () => {
  await page.sees("#totals", /A tick takes [\d.]+ [µm]s This page adds [\d.]+ [µm]s/);
  const read = () =>
    [...document.querySelectorAll("#time li")]
      .filter(({ style }) => style.getPropertyValue("--depth") === "0")
      .map(({ style }) => parseFloat(style.getPropertyValue("--share")));
  const shares = await page.driver.executeScript(read);
  assert.ok(shares.length >= 5);
  assert.deepEqual(
    shares,
    shares.toSorted((a, b) => b - a),
  );
});

test("the address holds the view and the picks", async () => {
  await page.enter("#find-id", "3");
  await page.click("#rows tr", /^1\./);
  await page.click("#follow[aria-pressed=true]", /Follow/);
  await page.find("#map").sendKeys(Key.ARROW_LEFT, "+");
  const before = await page.survey();
  await page.waitForReports(2);
  await page.driver.navigate().refresh();
  await page.sees("#explanation", /^Not relevant/);
  assert.deepEqual(await page.texts("#connection-title, #actor-title"), ["Connection 1.0", "Door 3"]);
  const after = await page.survey();
  assertNear(after.pixelOf(100, 20), before.pixelOf(100, 20), 1);
  assert.ok(Math.abs(after.scale / before.scale - 1) < 0.01);
});

test("an address that makes no sense shows the whole world", async () => {
  await page.open(`${yard.url}#view=1e99_NaN_-1_0.5&actor=%3Cb%3E&connection=${"9".repeat(40_000)}`);
  await page.shows("#classes li", ["Rock 2", "Door 2", "Bee 100", "Viewers 3"]);
  assert.deepEqual(await page.texts("#connection-title, #actor-title"), ["Connection", "Actor"]);
});

test("the search box is marked for what is not an id, and not after a search", async () => {
  const isMarked = async () => (await page.texts("#find-id:user-invalid")).length > 0;
  await page.find("#find-id").sendKeys("x", Key.ENTER);
  assert.ok(await isMarked());
  await page.find("#find-id").sendKeys(Key.BACK_SPACE, "3", Key.ENTER);
  await page.sees("#actor-title", /^Door 3$/);
  await page.find("#fit").click();
  assert.ok(!(await isMarked()));
});

test("the table sorts by any column, either way", async () => {
  await page.sees("#rows-shown", /^1–3 of 3$/);
  const [slow, near, slowest] = await page.texts("#rows .id");
  await page.click("th button", /^Round trip/);
  await idsInTable([slowest, slow, near]);
  await page.click("th button", /^Round trip/);
  await idsInTable([near, slow, slowest]);
  assert.deepEqual(await page.texts("th[aria-sort=ascending]"), ["Round trip"]);

  for (const title of ["Sent", "Budget used", "Channels", "Longest wait", "Loss"]) {
    await page.click("th button", /^Id/);
    await idsInTable([slow, near, slowest]);
    await page.click("th button", new RegExp(`^${title}`));
    // No link here loses anything, and equal rows keep their order.
    await idsInTable(title === "Loss" ? [slow, near, slowest] : [near, slow, slowest]);
  }
});

test("the panels show bytes by class, property and call, time by phase and node, and the graph", async () => {
  await page.sees("#bytes li", /Slam [\d.]+ B/);
  assert.ok(!(await page.texts("#bytes .name")).includes("Bee.buzz"));
  await page.click("#bytes li", /^▸ Bee /);
  await page.sees("#bytes li", /Bee\.buzz [\d.]+ B \d+%$/);

  await page.sees("#time li", /commit [\d.]+ [nµm]s/);
  await page.sees("#time li", /Grid [\d.]+ [nµm]s/);
  await page.sees("#graph li", /Grid 104$/);
  await page.sees("#totals", /^Actors 105 Connections 3 Out of budget 1 Ticks a second \d+/);
});

test("markup in a name is shown as text, and the page cannot be made to take any", async () => {
  await page.click("#rows tr", /^0\./);
  await page.find("#find-id").sendKeys(SIGN_ID, Key.ENTER);
  await page.sees("#actor-title", new RegExp(`^Sign ${SIGN_ID}$`));
  for (const place of ["#explanation", "#graph .name", "#time .name"]) await page.sees(place, new RegExp(MARKUP));
  assert.equal(await page.driver.executeScript(() => document.querySelector("#markup, b")), null);

  const parse = (markup) => document.createRange().createContextualFragment(markup);
  await assert.rejects(page.driver.executeScript(parse, MARKUP), /TrustedHTML/);
  await page.complaints();
});

test("nothing is fetched from anywhere else", async () => {
  const fetched = await page.driver.executeScript(() => performance.getEntriesByType("resource").map((it) => it.name));
  assert.deepEqual([...new Set(fetched.map((url) => new URL(url).origin))], [new URL(yard.url).origin]);
});

test("a narrow window has every panel, with nothing off its side", async () => {
  await page.open(yard.url, 420, 800);
  await page.sees("#bytes li", /Bee/);
  const edges = await page.driver.executeScript(() =>
    [...document.querySelectorAll(".panel, #map, table")]
      .filter((element) => element.checkVisibility())
      .map((element) => element.getBoundingClientRect().right),
  );
  assert.ok(edges.length === 8 && edges.every((right) => right > 380 && right <= 420), `${edges}`);
});
