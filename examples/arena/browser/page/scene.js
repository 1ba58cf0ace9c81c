// What the game gives the page on each frame, from src/scene.rs.

/**
 * @typedef {[number, number]} Point In metres, with y down.
 * @typedef {{ name: string, at: Point, health: number, items: string[], isMine: boolean }} Pawn
 * @typedef {{ name: string, kills: number, deaths: number, isMine: boolean }} Score
 * @typedef {{ kind: "hurt" } | { kind: "shot", at: Point, to: Point } | { kind: "blast" | "death", at: Point }
 *   | { kind: "said", name: string, line: string }} Effect
 * @typedef {{ halfWidth: number, rttMs: number, pawns: Pawn[], pickups: { at: Point, item: string }[],
 *   grenades: Point[], scores: Score[], effects: Effect[] }} Scene
 */

/** The one that is on the screen. @type {{ scene?: Scene }} */
export const shown = {};

/** Each name has a colour, which is the same on every screen. @param {string} name */
export function colourOf(name) {
  const hash = [...name].reduce((hash, letter) => (hash * 31 + (letter.codePointAt(0) ?? 0)) % 9973, 7);
  // The greens are left for the player's own.
  return `hsl(${195 + ((hash * 83) % 235)} 85% 68%)`;
}

/** @template {HTMLElement} T @param {string} id @param {new () => T} kind */
export function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${kind.name} #${id}`);
  return found;
}
