// Chromium, and the programs that it is pointed at. They are built first: see CONTRIBUTING.md.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";

import { By, logging, Origin } from "selenium-webdriver";
import chrome from "selenium-webdriver/chrome.js";

const BUILT = resolve(import.meta.dirname, "../../..", process.env.CARGO_TARGET_DIR ?? "target", "debug");
/** Only there so that a test that would hang fails instead. */
const HANG_MS = 60_000;

/** @param {string[]} names */
function onPath(...names) {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const found = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (!found) throw new Error(`${names[0]} is not on PATH. On Debian: apt-get install chromium chromium-driver`);
  return found;
}

/** Runs a program to its end. @param {string} program @param {string[]} args */
export function run(program, ...args) {
  execFileSync(join(BUILT, program), args, { stdio: "pipe" });
}

/** Starts a program that serves an inspector, and gives its address. @param {string} program @param {string[]} args */
export async function serve(program, ...args) {
  const path = join(BUILT, program);
  if (!existsSync(path)) throw new Error(`${path} is missing. Run: cargo build --workspace --bins --examples`);
  const child = spawn(path, args, { stdio: ["ignore", "pipe", "inherit"] });
  const ended = once(child, "exit");
  const stop = () => (child.kill(), ended);
  process.once("exit", stop);
  for await (const line of createInterface(child.stdout)) {
    if (line.trim().startsWith("http://")) return { url: line.trim(), stop };
  }
  throw new Error(`${program} ended without printing an address`);
}

/** One browser window, used as a person would: by what is on the screen. */
export class Page {
  constructor() {
    const options = new chrome.Options().setBinaryPath(onPath("chromium", "chromium-browser", "google-chrome"));
    options.addArguments("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync");
    options.addArguments("--disable-background-networking", "--disable-component-update");
    if (process.getuid?.() === 0) options.addArguments("--no-sandbox");
    options.setLoggingPrefs({ browser: "ALL" });
    this.driver = chrome.Driver.createSession(options, new chrome.ServiceBuilder(onPath("chromedriver")).build());
  }

  /** @param {string} url */
  async open(url, width = 1366, height = 768) {
    await this.driver.get("about:blank");
    await this.complaints();
    const metrics = { width, height, deviceScaleFactor: 1, mobile: false };
    await this.driver.sendDevToolsCommand("Emulation.setDeviceMetricsOverride", metrics);
    await this.driver.get(url);
  }

  /** What the console has shown since the last call, breaches of the content policy included. */
  async complaints() {
    return (await this.driver.manage().logs().get(logging.Type.BROWSER)).map(({ message }) => message);
  }

  /** Runs `check` until it stops throwing. @template T @param {() => Promise<T>} check */
  async eventually(check) {
    for (const start = Date.now(); ; await this.driver.sleep(50)) {
      try {
        return await check();
      } catch (error) {
        if (Date.now() - start > HANG_MS) throw error;
      }
    }
  }

  /** @param {string} selector */
  find(selector) {
    return this.driver.findElement(By.css(selector));
  }

  /** The visible text of each match, on one line. @param {string} selector @returns {Promise<string[]>} */
  texts(selector) {
    const read = (selector) =>
      [...document.querySelectorAll(selector)]
        .filter((element) => element.checkVisibility())
        .map((element) => element.innerText.replace(/\s+/g, " ").trim());
    return this.driver.executeScript(read, selector);
  }

  /** Waits until some match has this text, and gives it. @param {string} selector @param {RegExp} pattern */
  sees(selector, pattern) {
    return this.eventually(async () => {
      const texts = await this.texts(selector);
      const found = texts.map((text) => pattern.exec(text)).find(Boolean);
      if (!found) throw new Error(`${selector} does not show ${pattern}, but ${JSON.stringify(texts)}`);
      return found;
    });
  }

  /** @param {string} selector @param {RegExp} pattern */
  async click(selector, pattern) {
    await this.sees(selector, pattern);
    const index = (await this.texts(selector)).findIndex((text) => pattern.test(text));
    await (await this.driver.findElements(By.css(selector)))[index].click();
  }

  /** Starts a gesture at a pixel of the window. @param {number[]} pixel */
  pointAt([x, y]) {
    return this.driver.actions().move({ x: Math.round(x), y: Math.round(y), origin: Origin.VIEWPORT, duration: 0 });
  }

  /** The place in the world that the map says is under a pixel. @param {number[]} pixel */
  async placeAt(pixel) {
    await this.pointAt(pixel).perform();
    return (await this.sees("#pointer", /x (\S+) · y (\S+)$/)).slice(1).map(Number);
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
