// The keyboard and the mouse.

import { element } from "./scene.js";

const [NONE, RIFLE, GRENADE] = [0, 1, 2];

export class Controls {
  /** By their place on the keyboard, so that any layout walks alike. @type {Set<string>} */
  #keys = new Set();
  #buttons = 0;
  /** A click that ended before the next frame still fires. */
  #tapped = NONE;
  #pointer = { x: innerWidth / 2 + 1, y: innerHeight / 2 };
  /** @type {string | undefined} */
  #line;

  constructor() {
    const [view, say] = [element("view", HTMLCanvasElement), element("say", HTMLFormElement)];
    const line = element("line", HTMLInputElement);
    addEventListener("keydown", (event) => {
      if (event.key === "Escape") line.blur();
      if (element("hud", HTMLElement).hidden || event.target === line) return;
      if (event.key === "Enter") {
        event.preventDefault();
        this.#release();
        say.hidden = false;
        line.focus();
      } else {
        this.#keys.add(event.code);
        if (event.code === "Space") this.#tapped = GRENADE;
      }
    });
    addEventListener("keyup", (event) => this.#keys.delete(event.code));
    addEventListener("blur", () => this.#release());
    for (const type of /** @type {const} */ (["mousedown", "mousemove", "mouseup"])) {
      addEventListener(type, (event) => {
        this.#pointer = { x: event.clientX, y: event.clientY };
        this.#buttons = event.target === view ? event.buttons : 0;
        if (type === "mousedown") this.#tapped = this.#held();
      });
    }
    view.addEventListener("contextmenu", (event) => event.preventDefault());
    line.addEventListener("blur", () => (say.hidden = true));
    say.addEventListener("submit", (event) => {
      event.preventDefault();
      [this.#line, line.value] = [line.value.trim() || undefined, ""];
      line.blur();
    });
  }

  /** The player's pawn is in the middle of the window. */
  get aim() {
    return Math.atan2(this.#pointer.y - innerHeight / 2, this.#pointer.x - innerWidth / 2);
  }

  take() {
    /** @param {string[]} codes */
    const held = (...codes) => Number(codes.some((code) => this.#keys.has(code)));
    const x = held("KeyD", "ArrowRight") - held("KeyA", "ArrowLeft");
    const y = held("KeyS", "ArrowDown") - held("KeyW", "ArrowUp");
    const weapon = this.#held() || this.#tapped;
    this.#tapped = NONE;
    return Float32Array.of(x, y, this.aim, weapon);
  }

  takeLine() {
    const line = this.#line;
    this.#line = undefined;
    return line;
  }

  #held() {
    if (this.#buttons & 2 || this.#keys.has("Space")) return GRENADE;
    return this.#buttons & 1 ? RIFLE : NONE;
  }

  #release() {
    this.#keys.clear();
    this.#buttons = 0;
  }
}
