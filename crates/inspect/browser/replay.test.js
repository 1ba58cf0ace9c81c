// The page against `repgraph replay`.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { Key } from "selenium-webdriver";

import { Page, run, serve } from "./rig.js";

const page = new Page();
after(() => page.driver.quit());

test("a replay has a slider, pauses, and is watched as any player", async (context) => {
  const folder = mkdtempSync(join(tmpdir(), "repgraph-"));
  context.after(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "match.replay");
  run("repgraph", "bench", "crowd", "--connections", "5", "--ticks", "1800", "--record", file);
  const replay = await serve("repgraph", "replay", file, "--listen", "127.0.0.1:0");
  context.after(() => replay.stop());
  await page.open(replay.url);
  await page.sees("#clock", /^0:0\d\.\d \/ 1:0\d\.\d$/);

  await page.click("#pause", /^Pause$/);
  await page.sees("#pause", /^Play$/);
  await page.find("#seconds").sendKeys(Key.END);
  await page.sees("#clock", /^1:0\d\.\d \//);
  await page.find("#seconds").sendKeys(Key.HOME);
  await page.sees("#clock", /^0:00\.0 \//);
  await page.sees("#classes", /Viewers 1$/);

  await page.find("#player option[value='3.0']").click();
  await page.click("#rows tr", /^0\./);
  await page.sees("#states li", /^Awake [1-9]/);
  await page.click("#pause", /^Play$/);
  await page.sees("#clock", /^0:0[1-9]/);
  assert.equal(await page.find("#player").getAttribute("value"), "3.0");
  assert.deepEqual(await page.complaints(), []);
});

test("a live game has no slider", async (context) => {
  const demo = await serve("repgraph", "demo", "--listen", "127.0.0.1:0", "--seconds", "300");
  context.after(() => demo.stop());
  await page.open(demo.url);
  await page.sees("#rows tr", /^0\./);
  assert.deepEqual(await page.texts("#timeline"), []);
});
