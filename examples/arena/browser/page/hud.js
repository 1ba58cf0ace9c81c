// Health, the score board, the round trip and the chat. What players write is only ever set as text.

import { colourOf, element } from "./scene.js";

/** @import { Scene, Score } from "./scene.js" */

const CHAT_LINES = 6;
const RTT_INTERVAL_MS = 500;

/** @param {string} tag @param {(string | Node)[]} children */
function make(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

export class Hud {
  #scores = "";
  #rttShownAt = -Infinity;

  /** @param {Scene} scene */
  show({ pawns, scores, rttMs, effects }) {
    const own = pawns.find((pawn) => pawn.isMine);
    /** @param {string} item */
    const count = (item) => own?.items.filter((carried) => carried === item).length;
    const state = own
      ? `Health ${own.health} · medkits ${count("Medkit")} · gems ${count("Gem")}`
      : "Back in a moment…";
    const label = element("state", HTMLElement);
    if (label.textContent !== state) label.textContent = state;
    element("health", HTMLMeterElement).value = own?.health ?? 0;
    if (performance.now() - this.#rttShownAt > RTT_INTERVAL_MS) {
      this.#rttShownAt = performance.now();
      element("rtt", HTMLElement).textContent = `Round trip ${Math.round(rttMs)} ms`;
    }
    this.#showScores(scores);
    for (const effect of effects) if (effect.kind === "said") this.#showLine(effect.name, effect.line);
  }

  /** @param {Score[]} scores */
  #showScores(scores) {
    scores.sort((a, b) => b.kills - a.kills || a.deaths - b.deaths || a.name.localeCompare(b.name));
    if (JSON.stringify(scores) === this.#scores) return;
    this.#scores = JSON.stringify(scores);
    const rows = scores.map(({ name, kills, deaths, isMine }) => {
      const row = make("tr", ...[name, kills, deaths].map((cell) => make("td", String(cell))));
      row.classList.toggle("mine", isMine);
      return row;
    });
    element("scores", HTMLElement).replaceChildren(...rows);
  }

  /** @param {string} name @param {string} line */
  #showLine(name, line) {
    const [lines, speaker] = [element("lines", HTMLElement), make("bdi", name)];
    speaker.style.color = colourOf(name);
    lines.append(make("li", speaker, " ", line));
    if (lines.children.length > CHAT_LINES) lines.firstElementChild?.remove();
  }
}
