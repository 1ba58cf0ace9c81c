// The page when its server goes away, or wants a token.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Page, serve } from "./rig.js";

const TOKEN = "correct-horse-battery";

const page = new Page();
after(() => page.driver.quit());

test("the page says when the server is gone, and starts afresh in the next one's world", async (context) => {
  let yard = await serve("examples/yard", "127.0.0.1:0");
  context.after(() => yard.stop());
  await page.open(yard.url);
  await page.click("#rows tr", /^0\./);
  await page.sees("#status", /^Live$/);

  await yard.stop();
  await page.sees("#status", /^Offline$/);
  await page.sees("#trouble", /^The server does not answer\. The page keeps trying\.$/);

  yard = await serve("examples/castle", new URL(yard.url).host);
  await page.sees("#status", /^Live$/);
  await page.shows("#classes li", ["Knight 6", "Chest 1", "Viewers 5"]);
  assert.deepEqual(await page.texts("#connection-title, #trouble"), ["Connection"]);
  assert.doesNotMatch(await page.driver.getCurrentUrl(), /connection/);
});

test("a frozen server is stale within two seconds", async (context) => {
  const yard = await serve("examples/yard", "127.0.0.1:0");
  context.after(() => (yard.signal("SIGCONT"), yard.stop()));
  await page.open(yard.url);
  await page.sees("#status", /^Live$/);
  yard.signal("SIGSTOP");
  // By the page's own timers, which fire in order however slow the machine is.
  const later = (done) => setTimeout(() => done(document.querySelector("#status").textContent), 2000);
  assert.match(await page.driver.executeAsyncScript(later), /^(Stale|Paused)$/);
  yard.signal("SIGCONT");
  await page.sees("#status", /^Live$/);
});

test("a token comes from the address or is asked for, and nothing is shown without it", async (context) => {
  const yard = await serve("examples/yard", "127.0.0.1:0", TOKEN);
  context.after(() => yard.stop());
  const bare = new URL("/", yard.url).href;
  await page.open(bare);
  await page.sees("#status", /^Locked$/);
  assert.deepEqual(await page.texts("#rows tr, #classes li, .tree li"), []);
  await page.enter("#token", TOKEN);
  await page.sees("#classes li", /^Rock 2$/);

  await page.driver.executeScript(() => sessionStorage.clear());
  await page.open(yard.url);
  await page.sees("#classes li", /^Rock 2$/);
  assert.doesNotMatch(await page.driver.getCurrentUrl(), /token/, "the token is taken out of sight");
});

test("the whole link opens the page, and a wrong token locks it and says where the right one is", async (context) => {
  const yard = await serve("examples/yard", "127.0.0.1:0", TOKEN);
  context.after(() => yard.stop());
  const bare = new URL("/", yard.url).href;
  const isLocked = async () => {
    await page.sees("#trouble", /token is missing or wrong\. It is in the link that the server printed/);
    await page.shows("#rows tr, #classes li, .tree li", []);
    assert.equal(await page.colourAt([400, 300]), "#000000");
  };
  await page.open(`${bare}#token=${"x".repeat(40_000)}`);
  await isLocked();
  await page.driver.executeScript(() => (document.querySelector("#token").value = "é".repeat(40_000)));
  await page.enter("#token", "");
  await page.waitForReports(2);
  await isLocked();

  await page.enter("#token", ` ${yard.url} `);
  await page.sees("#classes li", /^Rock 2$/);
  await page.driver.executeScript(() => sessionStorage.setItem("token", "a-token-from-another-day"));
  await isLocked();
});
