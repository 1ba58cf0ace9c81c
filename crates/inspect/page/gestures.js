// Turns the mouse, fingers and keys on the map into pans, zooms and picks.

/** @import {Point} from "./api.js" */

/**
 * @typedef {object} Gestures
 * @property {(right: number, down: number) => void} pan
 * @property {(factor: number, pixel?: Point) => void} zoom
 * @property {(pixel: Point) => void} pick
 * @property {(pixel: Point | null) => void} hover
 */

/** A press that moves fewer pixels than this is a click. */
const CLICK_SLOP = 4;
export const ZOOM_STEP = 1.5;

/** @type {Record<string, Point>} */
const ARROWS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
/** @type {Record<string, number>} */
const ZOOM_KEYS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };

/** @param {Point} a @param {Point} b */
const gap = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** @param {HTMLElement} element @param {Gestures} on */
export function listen(element, on) {
  /** @type {Map<number, Point>} */
  const pressed = new Map();
  let isDragging = false;
  /** @param {MouseEvent} event @returns {Point} */
  const pixelOf = (event) => [event.offsetX, event.offsetY];

  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, pixelOf(event));
    isDragging = pressed.size > 1;
  });
  element.addEventListener("pointermove", (event) => {
    const [before, now] = [pressed.get(event.pointerId), pixelOf(event)];
    if (before && (isDragging ||= gap(before, now) >= CLICK_SLOP)) {
      const otherFinger = [...pressed].find(([id]) => id !== event.pointerId)?.[1];
      if (otherFinger) on.zoom((gap(now, otherFinger) + 1) / (gap(before, otherFinger) + 1), otherFinger);
      else on.pan(now[0] - before[0], now[1] - before[1]);
      pressed.set(event.pointerId, now);
    }
    on.hover(now);
  });
  element.addEventListener("pointerup", (event) => {
    if (pressed.delete(event.pointerId) && !isDragging) on.pick(pixelOf(event));
  });
  element.addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
  element.addEventListener("pointerleave", () => on.hover(null));

  element.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
      on.zoom(2 ** (-pixels / 400), pixelOf(event));
    },
    { passive: false },
  );

  element.addEventListener("keydown", (event) => {
    const [step, factor] = [ARROWS[event.key], ZOOM_KEYS[event.key]];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (step) on.pan(...step);
    if (factor) on.zoom(factor);
    if (step || factor) event.preventDefault();
  });
}
