// The inspector's page in Chromium, and the programs that serve it.

import assert from "node:assert/strict";

import { Key } from "selenium-webdriver";

import { Page as AnyPage, start } from "../../../tests/browser/rig.js";

export { run } from "../../../tests/browser/rig.js";

/** Starts a program that serves an inspector, and gives its address. @param {string} program @param {string[]} args */
export async function serve(program, ...args) {
  const running = start(program, ...args);
  return { ...running, url: (await running.prints(/^\s*(http:\S+)\s*$/))[1] };
}

export class Page extends AnyPage {
  /** @param {string} field @param {string} text */
  enter(field, text) {
    return this.find(field).sendKeys(text, Key.ENTER);
  }

  /** Waits until the matches have just these texts. @param {string} selector @param {string[]} texts */
  shows(selector, texts) {
    return this.eventually(async () => assert.deepEqual(await this.texts(selector), texts));
  }

  /** Waits until the page has been given so many more reports. @param {number} count */
  async waitForReports(count) {
    const wait = (count, done) =>
      new PerformanceObserver((entries, observer) => {
        count -= entries.getEntries().filter(({ name }) => name.includes("api/report")).length;
        if (count <= 0) done(observer.disconnect());
      }).observe({ type: "resource" });
    await this.driver.executeAsyncScript(wait, count);
  }

  /** The place in the world that the map says is under a pixel. @param {number[]} pixel */
  async placeAt(pixel) {
    await this.pointAt(pixel).perform();
    return (await this.sees("#pointer", /x (\S+) · [yz] (\S+)$/)).slice(1).map(Number);
  }

  /** Works out from two readings of the pointer how the map lies in the window. */
  async survey() {
    const [near, far] = [await this.placeAt([250, 300]), await this.placeAt([650, 300])];
    const scale = 400 / (far[0] - near[0]);
    return { scale, pixelOf: (x, y) => [250 + (x - near[0]) * scale, 300 - (y - near[1]) * scale] };
  }

  /** What the map has painted at a pixel of the window, as `#rrggbb`. @param {number[]} pixel */
  colourAt([x, y]) {
    const read = (x, y) => {
      const map = document.querySelector("canvas");
      const { left, top } = map.getBoundingClientRect();
      const copy = new OffscreenCanvas(1, 1).getContext("2d");
      copy.drawImage(map, -Math.floor(x - left), -Math.floor(y - top));
      const [red, green, blue] = copy.getImageData(0, 0, 1, 1).data;
      return `#${((red << 16) | (green << 8) | blue).toString(16).padStart(6, "0")}`;
    };
    return this.driver.executeScript(read, x, y);
  }
}
