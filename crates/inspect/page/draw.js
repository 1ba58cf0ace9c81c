// Paints one frame of the map.

import { distance } from "./format.js";
import { classColour, GROUND, shade, STATES, VIEWER } from "./palette.js";

/** @import {Cells, Dot, Focus, Frame, Point} from "./api.js" */
/** @import {Camera} from "./camera.js" */
/** @import {Shape} from "./palette.js" */
/** @typedef {CanvasRenderingContext2D} Pen */
/** @typedef {{radius: number, names: string[]}} Range */

const ACCENT = "#7dd3fc";
const TURN = 2 * Math.PI;
/** Beyond this many, dots are squares, which are several times quicker to paint. */
const MAX_ROUND_DOTS = 2500;
const PICKED_RING = 9;

/** @param {Camera} camera @param {Frame} frame */
function dotRadius({ width, height }, { dots }) {
  return Math.min(Math.max(Math.sqrt((width * height) / (dots.length + 1)) / 9, 0.9), 4);
}

/** In pixels. @param {Camera} camera @param {Frame} frame @param {string} connection */
export function ringRadius(camera, frame, connection) {
  return connection === frame.focus?.id ? PICKED_RING : dotRadius(camera, frame) + 2;
}

/** @param {Pen} pen @param {Camera} camera @param {Frame} frame @param {Range[]} ranges @param {number} space */
export function draw(pen, camera, frame, ranges, space) {
  const { focus, actor } = frame;
  const eyes = focus?.eyes.filter((eye) => eye.space === space) ?? [];
  const radius = dotRadius(camera, frame);
  pen.fillStyle = GROUND;
  pen.fillRect(0, 0, camera.width, camera.height);
  drawCells(pen, camera, frame.cells);

  pen.globalAlpha = focus ? 0.3 : 1;
  drawActors(pen, camera, frame.dots, radius);
  pen.globalAlpha = focus ? 0.4 : frame.viewers.length > 150 ? 0.6 : 0.9;
  for (const [id, x, y, facing] of frame.viewers)
    drawViewer(pen, camera, [x, y], facing, ringRadius(camera, frame, id));
  pen.globalAlpha = 1;

  for (const eye of eyes) for (const range of ranges) drawRing(pen, camera, eye.at, range.radius);
  if (focus) drawHoldings(pen, camera, focus, radius + 0.6);
  for (const eye of eyes) {
    drawViewer(pen, camera, eye.at, eye.facing, PICKED_RING);
    drawRangeLabels(pen, camera, eye.at, ranges);
  }
  if (actor?.at && actor.space === space) drawPick(pen, camera, actor.at, actor.cullDistance);
}

/** Shades each cell by how many actors it has. @param {Pen} pen @param {Camera} camera @param {Cells} cells */
function drawCells(pen, camera, { size, first, columns, counts }) {
  const [side, rows, most] = [size * camera.scale, counts.length / columns, Math.max(...counts)];
  const [left, bottom] = [camera.left(first[0] * size), camera.top(first[1] * size)];
  counts.forEach((count, index) => {
    if (count === 0) return;
    pen.fillStyle = shade(count / most);
    pen.fillRect(left + (index % columns) * side, bottom - Math.floor(index / columns) * side, side, -side);
  });
  pen.globalAlpha = Math.min(side / 500, 0.13);
  pen.fillStyle = "#9db8d9";
  for (let column = 0; column <= columns; column++) pen.fillRect(Math.round(left + column * side), 0, 1, camera.height);
  for (let row = 0; row <= rows; row++) pen.fillRect(0, Math.round(bottom - row * side), camera.width, 1);
}

/** @param {Pen} pen @param {Camera} camera @param {Dot[]} dots In runs of one class. @param {number} radius */
function drawActors(pen, camera, dots, radius) {
  const shape = dots.length > MAX_ROUND_DOTS ? "square" : "circle";
  let current = -1;
  for (const [, classIndex, x, y] of dots) {
    if (classIndex !== current) pen.fillStyle = classColour((current = classIndex));
    drawMark(pen, shape, camera.left(x), camera.top(y), radius);
  }
}

/** @param {Pen} pen @param {Camera} camera @param {Focus} focus @param {number} radius */
function drawHoldings(pen, camera, focus, radius) {
  for (const [[, , x, y], state] of focus.dots) {
    const { colour, shape } = STATES[state] ?? VIEWER;
    pen.fillStyle = colour;
    drawMark(pen, shape, camera.left(x), camera.top(y), radius);
  }
}

/** @param {Pen} pen @param {Shape} shape @param {number} left @param {number} top @param {number} radius */
function drawMark(pen, shape, left, top, radius) {
  if (shape === "square") return pen.fillRect(left - radius * 0.8, top - radius * 0.8, radius * 1.6, radius * 1.6);
  pen.beginPath();
  const corners = shape === "triangle" ? 3 : shape === "diamond" ? 4 : 0;
  if (corners === 0) pen.arc(left, top, radius, 0, TURN);
  for (let corner = 0; corner < corners; corner++) {
    const angle = (TURN * corner) / corners;
    pen.lineTo(left + Math.sin(angle) * radius * 1.45, top - Math.cos(angle) * radius * 1.45);
  }
  pen.fill();
}

/** @param {Pen} pen @param {Camera} camera @param {Point} at @param {Point | null} facing @param {number} radius */
function drawViewer(pen, camera, [x, y], facing, radius) {
  const [left, top] = [camera.left(x), camera.top(y)];
  pen.strokeStyle = VIEWER.colour;
  pen.lineWidth = Math.max(radius / 4.5, 1);
  pen.beginPath();
  pen.arc(left, top, radius, 0, TURN);
  if (facing) {
    pen.moveTo(left + facing[0] * radius, top - facing[1] * radius);
    pen.lineTo(left + facing[0] * radius * 2, top - facing[1] * radius * 2);
  }
  pen.stroke();
}

/** @param {Pen} pen @param {Camera} camera @param {Point} at @param {number} radius */
function drawRing(pen, camera, [x, y], radius) {
  pen.beginPath();
  pen.arc(camera.left(x), camera.top(y), radius * camera.scale, 0, TURN);
  pen.fillStyle = `${ACCENT}08`;
  pen.strokeStyle = `${ACCENT}90`;
  pen.lineWidth = 1;
  pen.fill();
  pen.stroke();
}

/** @param {Pen} pen @param {Camera} camera @param {Point} at @param {Range[]} ranges Smallest first. */
function drawRangeLabels(pen, camera, [x, y], ranges) {
  Object.assign(pen, { font: "11px system-ui, sans-serif", textAlign: "center", lineJoin: "round", lineWidth: 4 });
  Object.assign(pen, { strokeStyle: GROUND, fillStyle: ACCENT });
  let taken = 24;
  for (const { radius, names } of ranges) {
    const height = radius * camera.scale;
    if (height < taken + 14) continue;
    taken = height;
    const text = `${distance(radius)} · ${names.slice(0, 3).join(", ")}${names.length > 3 ? ", …" : ""}`;
    pen.strokeText(text, camera.left(x), camera.top(y) - height - 4);
    pen.fillText(text, camera.left(x), camera.top(y) - height - 4);
  }
}

/**
 * Marks the picked actor, and how far it can be seen from.
 *
 * @param {Pen} pen @param {Camera} camera @param {Point} at @param {number | null} reach
 */
function drawPick(pen, camera, [x, y], reach) {
  const [left, top, radius] = [camera.left(x), camera.top(y), (reach ?? 0) * camera.scale];
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 1.5 });
  pen.strokeRect(left - 9, top - 9, 18, 18);
  // A browser works out every dash, on the screen or not.
  if (radius > 10_000) return;
  Object.assign(pen, { strokeStyle: "#ffffff60", lineWidth: 1 });
  pen.setLineDash([4, 5]);
  pen.beginPath();
  pen.arc(left, top, radius, 0, TURN);
  pen.stroke();
  pen.setLineDash([]);
}
