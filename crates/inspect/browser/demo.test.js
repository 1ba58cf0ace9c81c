// The page against `repgraph demo`.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Key } from "selenium-webdriver";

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
  await page.find("#bytes-of option[value=all]").click();
  await page.sees("#bytes li", /Twang/);
  await page.sees("#rows .loss", /^[1-9]/);
  assert.deepEqual(await page.complaints(), []);
});

test("the rows hold still under the pointer, and are sorted again when it leaves", async (context) => {
  await openDemo(context);
  await page.click("th button", /^Sent/);
  await page.sees("#rows .bytesPerSecond", /B\/s$/);
  await page.click("#rows tr", /./);
  const [ids, figures] = [await page.texts("#rows .id"), await page.texts("#rows tr")];
  await page.waitForReports(4);
  assert.deepEqual(await page.texts("#rows .id"), ids);
  assert.notDeepEqual(await page.texts("#rows tr"), figures, "their figures go on");
  assert.deepEqual(await page.texts("#connection-title"), [`Connection ${ids[0]}`]);

  await page.pointAt([300, 300]).perform();
  await page.eventually(async () => assert.notDeepEqual(await page.texts("#rows .id"), ids));
});

test("the rows hold still while one has the keyboard's focus", async (context) => {
  await openDemo(context);
  await page.click("th button", /^Sent/);
  await page.sees("#rows .bytesPerSecond", /B\/s$/);
  await page.find("th:last-child button").sendKeys(Key.TAB);
  const ids = await page.texts("#rows .id");
  await page.waitForReports(4);
  assert.deepEqual(await page.texts("#rows .id"), ids);
});

test("large is thinned until it is zoomed in on, and its table has pages", async (context) => {
  await openDemo(context, "large");
  await page.sees("#map-note", /^Showing [3-6],\d{3} of 100,000 actors and \d{3} of 5,000 viewers\./);
  await page.find("#next").click();
  await page.sees("#rows-shown", /^101–200 of 5,000$/);
  for (const button of ["#previous", "th button", "th button", "#next"]) {
    await page.driver.executeScript(() => (document.querySelector("#table-scroll").scrollTop = 500));
    await page.find(button).click();
    assert.equal(await page.find("#table-scroll").getProperty("scrollTop"), 0, button);
    await page.waitForReports(1);
  }

  await page.enter("#find-connection-id", "4321 ");
  await page.sees("#connection-title", /^Connection 4321\.0$/);
  await page.enter("#find-connection-id", "4321.7");
  await page.sees("#connection-text", /^No connection has this id/);

  await page.click("#rows tr", /^101\./);
  await page.sees("#states li", /^Awake [1-9]\d+$/);
  await page.eventually(async () => assert.deepEqual(await page.texts("#map-note"), []));
  assert.deepEqual(await page.complaints(), []);
});
