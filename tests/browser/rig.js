// Chromium, and the programs that it is pointed at. They are built first: see CONTRIBUTING.md.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";

import { By, logging, Origin } from "selenium-webdriver";
import chrome from "selenium-webdriver/chrome.js";

const BUILT = resolve(
  import.meta.dirname,
  "../..",
  process.env.CARGO_TARGET_DIR ?? "target",
  process.env.BUILD ?? "debug",
);
/** Only there so that a test that would hang fails instead. */
const HANG_MS = Number(process.env.HANG_MS ?? 60_000);

/** @param {string[]} names */
function onPath(...names) {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const found = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (!found)
    throw new Error(`${names[0]} is not on PATH. On Debian: apt-get install chromium chromium-driver nats-server`);
  return found;
}

/** Runs a program to its end, and gives what it printed. @param {string} program @param {string[]} args */
export function run(program, ...args) {
  return execFileSync(join(BUILT, program), args, { stdio: "pipe", encoding: "utf8" });
}

/** Starts a program, whose lines can be waited for. @param {string} program @param {string[]} args */
export function start(program, ...args) {
  const path = join(BUILT, program);
  if (!existsSync(path)) throw new Error(`${path} is missing. Run: cargo build --workspace --bins --examples`);
  return follow(program, spawn(path, args, { stdio: ["pipe", "pipe", "inherit"] }), "stdout");
}

/** A NATS server on a free port. */
export async function startNats() {
  const folder = mkdtempSync(join(tmpdir(), "repgraph-"));
  const args = ["--addr=127.0.0.1", "--port=-1", "--jetstream", `--store_dir=${folder}`];
  const { prints, stop } = follow("nats-server", spawn(onPath("nats-server"), args), "stderr");
  const [, address] = await prints(/client connections on (.*)/);
  await prints(/is ready/);
  return { url: `nats://${address}`, stop: () => stop().then(() => rmSync(folder, { recursive: true })) };
}

/**
 * @param {string} program
 * @param {import("node:child_process").ChildProcess} child
 * @param {"stdout" | "stderr"} output
 */
function follow(program, child, output) {
  const ended = once(child, "exit");
  const stop = () => (process.off("exit", stop), child.kill(), ended);
  process.once("exit", stop);
  const lines = createInterface(child[output])[Symbol.asyncIterator]();
  /** The match in the next line that has one. @param {RegExp} pattern */
  async function prints(pattern) {
    for (let line; !(line = await lines.next()).done;) {
      const found = pattern.exec(line.value);
      if (found) return found;
    }
    throw new Error(`${program} ended without printing ${pattern}`);
  }
  /** @param {NodeJS.Signals} name */
  const signal = (name) => child.kill(name);
  return { prints, stop, signal, pressEnter: () => (child.stdin.write("\n"), ended) };
}

/** One browser window, used as a person would: by what is on the screen. */
export class Page {
  constructor() {
    const options = new chrome.Options().setBinaryPath(onPath("chromium", "chromium-browser", "google-chrome"));
    options.addArguments("--headless", "--disable-gpu", "--no-first-run", "--disable-sync");
    options.addArguments("--disable-background-networking", "--disable-component-update");
    options.addArguments("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost");
    // A hidden tab is to be slowed, as it is for a player.
    options.excludeSwitches("disable-background-timer-throttling", "disable-backgrounding-occluded-windows");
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
}
