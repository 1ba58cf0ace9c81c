// Draws the arena from above, around the player's pawn.

import { colourOf, element } from "./scene.js";

/** @import { Effect, Pawn, Point, Scene } from "./scene.js" */

/** Metres across the window's diagonal: twice the cull distance less a margin, so that nothing pops into view. */
const DIAGONAL = 46;
const OWN = "#5ee0b8";
const LIFE_MS = { shot: 140, blast: 380, death: 600, hurt: 300, said: 0 };

export class View {
  #canvas = element("view", HTMLCanvasElement);
  #pen = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext("2d", { alpha: false }));
  /** @type {Point} */
  #centre = [0, 0];
  /** @type {{ effect: Effect, born: number }[]} */
  #effects = [];
  /** Where each player last shot, since an aim is not replicated. @type {Map<string, number>} */
  #aims = new Map();

  /** @param {Scene} scene @param {number} aim */
  draw(scene, aim) {
    const [pen, now] = [this.#pen, performance.now()];
    this.#centre = scene.pawns.find((pawn) => pawn.isMine)?.at ?? this.#centre;
    this.#effects.push(...scene.effects.map((effect) => ({ effect, born: now })));
    this.#effects = this.#effects.filter(({ effect, born }) => now - born < LIFE_MS[effect.kind]);
    this.#aims = new Map(scene.pawns.map((pawn) => [pawn.name, pawn.isMine ? aim : this.#lastAim(pawn, scene)]));
    this.#lookDown();
    this.#drawFloor(scene.halfWidth);
    for (const { at, item } of scene.pickups) this.#drawPickup(at, item, now);
    for (const at of scene.grenades) this.#disc(at, 0.25, Math.floor(now / 80) % 2 ? "#ff6b4a" : "#ffd166");
    for (const pawn of scene.pawns) this.#drawPawn(pawn, this.#aims.get(pawn.name) ?? 0);
    for (const pawn of scene.pawns) this.#pointAtIfUnseen(pawn);
    for (const { effect, born } of this.#effects) this.#drawEffect(effect, (now - born) / LIFE_MS[effect.kind]);
    pen.globalAlpha = 1;
  }

  /** @param {Pawn} pawn @param {Scene} scene */
  #lastAim({ name, at: [x, y] }, { effects }) {
    const shot = effects.find((it) => it.kind === "shot" && Math.hypot(it.at[0] - x, it.at[1] - y) < 0.5);
    return shot?.kind === "shot" ? Math.atan2(shot.to[1] - y, shot.to[0] - x) : (this.#aims.get(name) ?? 0);
  }

  /** @param {Pawn} pawn */
  #pointAtIfUnseen({ name, at }) {
    const [[x, y], halfMetres] = [this.#centre, DIAGONAL / 2 / Math.hypot(innerWidth, innerHeight)];
    const [across, down] = [at[0] - x, at[1] - y];
    const beyond = Math.max(Math.abs(across) / innerWidth, Math.abs(down) / innerHeight) / halfMetres;
    /** @param {number} part Of the way to the window's edge. @returns {Point} */
    const towards = (part) => [x + (part * across) / beyond, y + (part * down) / beyond];
    if (beyond > 1) this.#line(towards(0.92), towards(0.98), 0.3, colourOf(name));
  }

  #lookDown() {
    const [canvas, pen] = [this.#canvas, this.#pen];
    const [width, height] = [Math.round(innerWidth * devicePixelRatio), Math.round(innerHeight * devicePixelRatio)];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const scale = Math.hypot(width, height) / DIAGONAL;
    pen.resetTransform();
    pen.fillStyle = "#0b0e17";
    pen.fillRect(0, 0, width, height);
    pen.setTransform(scale, 0, 0, scale, width / 2 - this.#centre[0] * scale, height / 2 - this.#centre[1] * scale);
  }

  /** @param {number} halfWidth */
  #drawFloor(halfWidth) {
    // A pawn's middle goes as far as the half width.
    const [pen, wall] = [this.#pen, halfWidth + 0.8];
    pen.fillStyle = "#222b47";
    pen.fillRect(-wall - 0.3, -wall - 0.3, 2 * wall + 0.6, 2 * wall + 0.6);
    pen.fillStyle = "#141a2e";
    pen.fillRect(-wall, -wall, 2 * wall, 2 * wall);
    pen.fillStyle = "#1d2540";
    for (let line = -halfWidth; line <= halfWidth; line += 2) {
      pen.fillRect(line - 0.025, -wall, 0.05, 2 * wall);
      pen.fillRect(-wall, line - 0.025, 2 * wall, 0.05);
    }
  }

  /** @param {Point} at @param {string} item @param {number} now */
  #drawPickup([x, y], item, now) {
    const pen = this.#pen;
    pen.save();
    pen.translate(x, y + 0.08 * Math.sin(now / 300 + x));
    if (item === "Medkit") {
      pen.fillStyle = "#7ee787";
      pen.fillRect(-0.4, -0.13, 0.8, 0.26);
      pen.fillRect(-0.13, -0.4, 0.26, 0.8);
    } else {
      pen.rotate(Math.PI / 4);
      pen.fillStyle = "#6cc8ff";
      pen.fillRect(-0.24, -0.24, 0.48, 0.48);
    }
    pen.restore();
  }

  /** @param {Pawn} pawn @param {number} aim */
  #drawPawn({ name, at, health, isMine }, aim) {
    const [pen, [x, y], colour] = [this.#pen, at, isMine ? OWN : colourOf(name)];
    this.#line(at, [x + 1.25 * Math.cos(aim), y + 1.25 * Math.sin(aim)], 0.28, "#e6ebf5");
    this.#disc(at, 0.8, colour);
    this.#disc(at, 0.5, "#0b0e1755");
    pen.fillStyle = "#00000099";
    pen.fillRect(x - 0.9, y - 1.25, 1.8, 0.18);
    pen.fillStyle = health > 25 ? "#7ee787" : "#ff6b4a";
    pen.fillRect(x - 0.9, y - 1.25, (1.8 * health) / 100, 0.18);
    // A font under a pixel is not drawn everywhere, so the pen shrinks instead.
    pen.save();
    pen.translate(x, y - 1.45);
    pen.scale(0.03, 0.03);
    Object.assign(pen, { font: "600 15px system-ui, sans-serif", textAlign: "center", fillStyle: colour });
    pen.fillText(name, 0, 0);
    pen.restore();
  }

  /** @param {Effect} effect @param {number} age From 0 to 1. */
  #drawEffect(effect, age) {
    this.#pen.globalAlpha = 1 - age;
    if (effect.kind === "shot") this.#line(effect.at, effect.to, 0.1, "#ffe9a8");
    if (effect.kind === "blast") this.#disc(effect.at, 2.5 * Math.min(1, 0.4 + 2 * age), "#ff9147aa");
    if (effect.kind === "death") this.#disc(effect.at, 0.8 + 1.2 * age, "#ffffff88");
    if (effect.kind === "hurt") this.#disc(this.#centre, DIAGONAL, "#ff2a2a33");
  }

  /** @param {Point} at @param {number} radius @param {string} colour */
  #disc([x, y], radius, colour) {
    const pen = Object.assign(this.#pen, { fillStyle: colour });
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
  }

  /** @param {Point} from @param {Point} to @param {number} width @param {string} colour */
  #line(from, to, width, colour) {
    const pen = Object.assign(this.#pen, { strokeStyle: colour, lineWidth: width });
    pen.beginPath();
    pen.moveTo(...from);
    pen.lineTo(...to);
    pen.stroke();
  }
}
