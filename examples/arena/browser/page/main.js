// The door: picking a name, connecting, and saying why a game has ended.

import { Controls } from "./controls.js";
import { Hud } from "./hud.js";
import { element, shown } from "./scene.js";
import { View } from "./view.js";

/** @import { Scene } from "./scene.js" */

const GAME = "./game/arena_page.js";
/** In bytes, as the server counts. */
const LONGEST_NAME = 16;
const WORDS = {
  connecting: "Connecting…",
  refused: "The server refused you.",
  cutOff: "You were cut off.",
  unreachable: "The arena cannot be reached.",
  unsupported: "This browser cannot play here.",
};

const [controls, view, hud] = [new Controls(), new View(), new Hud()];
const name = element("name", HTMLInputElement);

/** @param {keyof typeof WORDS} how @param {string} why */
function showDoor(how, why = "") {
  element("status", HTMLElement).textContent = WORDS[how];
  element("detail", HTMLElement).textContent = why && `${why.charAt(0).toUpperCase()}${why.slice(1)}.`;
  element("play", HTMLButtonElement).disabled = how === "connecting" || how === "unsupported";
  [element("door", HTMLElement).hidden, element("hud", HTMLElement).hidden] = [false, true];
  if (how !== "connecting") name.focus();
}

/** @param {string} json */
function show(json) {
  /** @type {Scene} */
  const scene = (shown.scene = JSON.parse(json));
  [element("door", HTMLElement).hidden, element("hud", HTMLElement).hidden] = [true, false];
  hud.show(scene);
  if (!document.hidden) view.draw(scene, controls.aim);
}

async function join() {
  showDoor("connecting");
  sessionStorage.setItem("name", name.value);
  try {
    // A server that has restarted has another certificate, so this is asked each time.
    const { port, fingerprints } = await (await fetch("server.json")).json();
    const game = await import(GAME);
    await game.default();
    const page = { controls: () => controls.take(), takeLine: () => controls.takeLine(), show, end: showDoor };
    // A browser may take "localhost" for IPv6, where the game does not listen.
    const host = location.hostname === "localhost" ? "127.0.0.1" : location.hostname;
    game.play(`${host}:${port}`, fingerprints, name.value.trim(), page);
  } catch (error) {
    showDoor("unreachable", `its page did not load: ${error instanceof Error ? error.message : error}`);
  }
}

name.addEventListener("input", () => {
  const bytes = new TextEncoder().encode(name.value.trim()).length;
  name.setCustomValidity(bytes === 0 ? "Type a name." : bytes > LONGEST_NAME ? "That name is too long." : "");
});
element("join", HTMLFormElement).addEventListener("submit", (event) => (event.preventDefault(), join()));
// A reload goes straight back in.
name.value = sessionStorage.getItem("name") ?? "";
if (name.value) join();
