// The npm package in Chromium, through a stock gateway on a real NATS.
/* global join, until */

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Page, start, startNats } from "../../../tests/browser/rig.js";
import { openBlank, openSite, serve } from "./site.js";

const [page, site, nats] = [new Page(), await openSite(), await startNats()];
const authority = await serve(site.origin, 10, nats.url);
const gateway = start(
  ...["repgraph", "gateway", "--nats", nats.url, "--world=showcase", "--origin", site.origin],
  ...["--listen=127.0.0.1:0", "--health=127.0.0.1:0", "--drain-seconds=0"],
);
const [[, address], [, health]] = [await gateway.prints(/gateway on (.*),/), await gateway.prints(/http:..(.*)\//)];
after(() => Promise.all([page.driver.quit(), gateway.stop(), authority.stop(), site.close()]).then(nats.stop));

test("a page plays through a gateway that has no game code", async () => {
  await page.eventually(async () => assert.ok((await fetch(`http://${health}/ready`)).ok));
  await openBlank(page, site.origin, { address, health });
  const story = await page.driver.executeScript(async () => {
    const client = await join({ login: "Ada" });
    const hero = await until(client, () => client.actors.find((actor) => actor.isPossessed));
    await until(client, () => {
      while (client.nextInputTick) client.sendInput({ x: 0.25 });
      return hero.state.position[0] > 1;
    });
    client.call(hero, "Equip", 500);
    await until(client, () => hero.state.Shield);
    const seen = [hero.state.name, client.actors.length];
    client.call(hero, "Leave");
    return [...seen, (await until(client, "disconnected")).message];
  });
  assert.deepEqual(story, ["Ada", 11, "closed by the server: you asked to leave"]);
});
