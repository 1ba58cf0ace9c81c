// The page against `repgraph demo`.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Page, serve } from "./rig.js";

const page = new Page();
after(() => page.driver.quit());

async function openDemo(context, ...scene) {
  const demo = await serve("repgraph", "demo", ...scene, "--listen", "127.0.0.1:0", "--seconds", "300");
  context.after(() => demo.stop());
  await page.open(demo.url);
}

test("the default scene has every state, several classes, calls and loss", async (context) => {
  await openDemo(context);
  // It has the smallest budget, which is too small even for a machine that ticks slowly.
  await page.click("#rows tr", /^8\./);
  await page.sees("#states", /^Awake [1-9]\d* Pending [1-9]\d* Dormant [1-9]\d* Waiting on the budget [1-9]/);
  await page.sees("#classes", /^Player \d+ Villager \d+ Arrow \d+ House \d+ Tree \d+ Viewers \d+$/);
  await page.sees("#bytes li", /Twang/);
  await page.sees("#rows .loss", /^[1-9]/);
  assert.deepEqual(await page.complaints(), []);
});

test("large is thinned until it is zoomed in on, and its table has pages", async (context) => {
  await openDemo(context, "large");
  await page.sees("#map-note", /^Showing [3-6],\d{3} of 100,000 actors and \d{3} of 5,000 viewers\./);
  await page.find("#next").click();
  await page.sees("#rows-shown", /^101–200 of 5,000$/);

  await page.click("#rows tr", /^101\./);
  await page.sees("#states li", /^Awake [1-9]\d+$/);
  await page.eventually(async () => assert.deepEqual(await page.texts("#map-note"), []));
  assert.deepEqual(await page.complaints(), []);
});
