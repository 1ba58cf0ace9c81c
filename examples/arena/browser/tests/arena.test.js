// The arena in Chromium, played by keys and mouse.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Key } from "selenium-webdriver";

import { Page, start } from "../../../../tests/browser/rig.js";

const [red, blue] = [new Page(), new Page()];
after(() => Promise.all([red.driver.quit(), blue.driver.quit()]));

async function host(context, ...flags) {
  const anyPorts = flags.includes("--page") ? [] : ["--page", "127.0.0.1:0", "--listen", "127.0.0.1:0"];
  const server = start("arena-browser", "--bots", "0", ...anyPorts, ...flags);
  context.after(() => Promise.all([server.stop(), red.open("about:blank"), blue.open("about:blank")]));
  const [url, page] = await server.prints(/http:\/\/(\S+)\//);
  const [, address, fingerprint] = await server.prints(/arena-client (\S+) (\S+)/);
  return { ...server, url, page, address, fingerprint };
}

async function knock(page, url, name) {
  await page.open(url, 640, 480);
  await page.find("#name").sendKeys(name, Key.ENTER);
}

async function enter(page, url, name) {
  await knock(page, url, name);
  await page.sees("#state", /^Health/);
}

/** Makes a page chase one player, or with none wait in the middle. It notes the places at which it has drawn each. */
function hunt(page, prey, shoots = true) {
  const script = async (prey, shoots) => {
    const { shown } = await import("./scene.js");
    window.places ??= {};
    clearInterval(window.hunter);
    const key = (code, isDown) => dispatchEvent(new KeyboardEvent(isDown ? "keydown" : "keyup", { code }));
    window.hunter = setInterval(() => {
      const { pawns } = shown.scene;
      for (const { name, at } of pawns) (window.places[name] ??= new Set()).add(at.map(Math.round).join());
      const [own, target] = [pawns.find((it) => it.isMine), pawns.find((it) => it.name === prey)];
      if (!own) return;
      // The corners are out of sight from the middle.
      const patrol = [Math.cos, Math.sin].map((wave) => (prey ? 10 * wave(performance.now() / 2000) : 0));
      const [x, y] = own.at.map((axis, at) => (target?.at ?? patrol)[at] - axis);
      Object.entries({ KeyD: x > 2, KeyA: x < -2, KeyS: y > 2, KeyW: y < -2 }).forEach((pair) => key(...pair));
      const [clientX, clientY] = [innerWidth / 2 + 50 * x, innerHeight / 2 + 50 * y];
      const mouse = new MouseEvent("mousemove", { clientX, clientY, buttons: target && shoots ? 1 : 0, bubbles: true });
      document.querySelector("canvas").dispatchEvent(mouse);
    }, 30);
  };
  return page.driver.executeScript(script, prey, shoots);
}

function seesMove(page, name) {
  const count = (name) => window.places[name]?.size ?? 0;
  return page.eventually(async () => assert.ok((await page.driver.executeScript(count, name)) > 2, `${name} moves`));
}

async function duel() {
  for (const [hunter, name, prey, preyName] of [
    [red, "red", blue, "blue"],
    [blue, "blue", red, "red"],
  ]) {
    await Promise.all([hunt(hunter, preyName), hunt(prey, null)]);
    for (const page of [red, blue]) await page.sees("#scores tr", new RegExp(`^${name} [1-9]`));
    await seesMove(prey, name);
  }
}

const ownPlace = (page) =>
  page.driver.executeScript(async () => (await import("./scene.js")).shown.scene.pawns.find((it) => it.isMine).at);

test("two pages and a native client see each other move and hit", async (context) => {
  const { url, address, fingerprint } = await host(context);
  await Promise.all([enter(red, url, "red"), enter(blue, url, "blue")]);
  await duel();

  const native = start("arena-client", address, fingerprint, "native");
  context.after(native.stop);
  // A bot goes after items, and shoots only at those who come near.
  await Promise.all([hunt(red, "native", false), hunt(blue, "native", false)]);
  await Promise.all([red.sees("#scores tr", /^native [1-9]/), native.prints(/native [1-9]/)]);
  await Promise.all([hunt(red, "native"), hunt(blue, "native")]);
  await Promise.all([blue.sees("#scores tr", /^native \d+ [1-9]/), native.prints(/native \d+\/[1-9]/)]);
  await Promise.all([seesMove(red, "native"), seesMove(blue, "native")]);
  assert.deepEqual(await red.complaints(), []);
});

test("the game plays through 100 ms and 5% loss, and shows the round trip", async (context) => {
  const { url } = await host(context, "--rtt-ms", "100", "--loss-percent", "5");
  await Promise.all([enter(red, url, "red"), enter(blue, url, "blue")]);
  await duel();
  await red.sees("#rtt", /^Round trip [1-4]\d\d ms$/);
});

test("real keys walk and chat, names stay text, and a name that is taken is refused", async (context) => {
  const [{ url }, name] = [await host(context), "<img src=x>"];
  await enter(red, url, name);
  await knock(blue, url, name);
  await blue.sees("#door", /The server refused you\. The name <img src=x> is taken\./);

  const [before] = await ownPlace(red);
  const key = before > 0 ? "a" : "d";
  await red.driver.actions().keyDown(key).perform();
  await red.eventually(async () => assert.ok(Math.abs((await ownPlace(red))[0] - before) > 2));
  await red.driver.actions().keyUp(key).sendKeys(Key.ENTER, "<b>hello</b>", Key.ENTER).perform();
  await red.sees("#lines li", /^<img src=x> <b>hello<\/b>$/);
  await red.sees("#scores tr", /^<img src=x> 0 0$/);
});

test("a tab that is hidden for 30 s stays in the game, and has heard what happened", async (context) => {
  const { url } = await host(context);
  await enter(red, url, "red");
  await red.driver.executeScript(() => {
    let last = performance.now();
    const frame = (now) => (
      ([window.gap, last] = [Math.max(window.gap ?? 0, now - last), now]),
      requestAnimationFrame(frame)
    );
    requestAnimationFrame(frame);
  });
  const game = await red.driver.getWindowHandle();
  await red.driver.switchTo().newWindow("tab");
  const hidden = red.driver.sleep(31_000);
  await enter(blue, url, "blue");
  await blue.driver.actions().sendKeys(Key.ENTER, "are you there?", Key.ENTER).perform();
  await hidden;
  await blue.sees("#scores tr", /^red 0 0$/);
  await red.driver.close();
  await red.driver.switchTo().window(game);
  await red.eventually(async () => assert.ok((await red.driver.executeScript(() => window.gap)) > 30_000, "no frames"));
  await red.sees("#lines li", /^blue are you there\?$/);
  await Promise.all([hunt(red, "blue"), hunt(blue, null)]);
  await blue.sees("#scores tr", /^red [1-9]/);
});

test("a reload goes straight back in, under the same name", async (context) => {
  await enter(red, (await host(context)).url, "red");
  for (let reloads = 0; reloads < 3; reloads++) {
    await red.driver.navigate().refresh();
    await red.sees("#state", /^Health/);
    assert.deepEqual(await red.texts("#scores tr"), ["red 0 0"]);
  }
});

test("a server that dies or closes cuts the player off, who can join its successor", async (context) => {
  const first = await host(context);
  await enter(red, first.url, "red");
  await first.stop();
  const second = await host(context, "--page", first.page, "--listen", first.address);
  await red.sees("#door", /You were cut off\. The (server stopped answering|connection to \S+ was lost)\./);
  await red.click("#play", /Play/);
  await red.sees("#state", /^Health/);
  await second.pressEnter();
  await red.sees("#door", /You were cut off\. The arena has closed\./);
  await red.click("#play", /Play/);
  await red.sees("#status", /^The arena cannot be reached\.$/);
});

test("it says when it is connecting, and when the browser has no WebTransport", async (context) => {
  const { url } = await host(context, "--rtt-ms", "2000");
  await knock(red, url, "red");
  await red.sees("#status", /^Connecting…$/);
  await blue.open(url);
  await blue.driver.executeScript(() => delete window.WebTransport);
  await blue.find("#name").sendKeys("blue", Key.ENTER);
  await blue.sees("#door", /This browser cannot play here\. This browser has no WebTransport\./);
});
