// The page when its server goes away, or wants a token.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Key } from "selenium-webdriver";

import { Page, serve } from "./rig.js";

const TOKEN = "correct-horse-battery";

const page = new Page();
after(() => page.driver.quit());

test("the page says when the server is gone, and recovers when it is back", async (context) => {
  let yard = await serve("examples/yard", "127.0.0.1:0");
  context.after(() => yard.stop());
  await page.open(yard.url);
  await page.click("#rows tr", /^0\./);
  await page.sees("#status", /^Live$/);

  await yard.stop();
  await page.sees("#status", /^Offline$/);
  await page.sees("#trouble", /^The server does not answer\. The page keeps trying\.$/);

  yard = await serve("examples/yard", new URL(yard.url).host);
  await page.sees("#status", /^Live$/);
  await page.click("#rows tr", /^1\./);
  await page.sees("#states li", /^Waiting on the budget [1-9]/);
  assert.deepEqual(await page.texts("#trouble"), []);
});

test("a token comes from the address or is asked for, and nothing is shown without it", async (context) => {
  const yard = await serve("examples/yard", "127.0.0.1:0", TOKEN);
  context.after(() => yard.stop());
  const bare = new URL("/", yard.url).href;
  await page.open(bare);
  await page.sees("#status", /^Locked$/);
  assert.deepEqual(await page.texts("#rows tr, #classes li, .tree li"), []);
  await page.find("#token").sendKeys(TOKEN, Key.ENTER);
  await page.sees("#classes li", /^Rock 2$/);

  await page.driver.executeScript(() => sessionStorage.clear());
  await page.open(yard.url);
  await page.sees("#classes li", /^Rock 2$/);
  assert.equal(await page.driver.getCurrentUrl(), bare, "the token is taken out of sight");
});
