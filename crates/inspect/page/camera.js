// Which part of the world the map shows. The world's second axis points up the screen.

/** @import {Area, Point} from "./api.js" */

const MIN_SCALE = 1e-9;
const MAX_SCALE = 1000;
/** Positions are 32-bit floats, so a view must be some millionths as wide as it is far from the origin. */
const FINEST_PIXEL = 1e-8;

export class Camera {
  x = 0;
  y = 0;
  /** Pixels for a unit of the world. */
  scale = 1;
  width = 1;
  height = 1;

  /** @param {number} x */
  left(x) {
    return this.width / 2 + (x - this.x) * this.scale;
  }

  /** @param {number} y */
  top(y) {
    return this.height / 2 - (y - this.y) * this.scale;
  }

  /** @param {Point} pixel @returns {Point} */
  toWorld([left, top]) {
    return [this.x + (left - this.width / 2) / this.scale, this.y - (top - this.height / 2) / this.scale];
  }

  /** Moves the world by this many pixels. @param {number} right @param {number} down */
  pan(right, down) {
    this.x -= right / this.scale;
    this.y += down / this.scale;
  }

  /** @param {number} factor @param {Point} pixel It goes on showing the same place. */
  zoom(factor, pixel = [this.width / 2, this.height / 2]) {
    const [x, y] = this.toWorld(pixel);
    const finest = 1 / (Math.max(Math.abs(this.x), Math.abs(this.y)) * FINEST_PIXEL);
    this.scale = Math.min(Math.max(this.scale * factor, MIN_SCALE), MAX_SCALE, finest);
    this.pan(pixel[0] - this.left(x), pixel[1] - this.top(y));
  }

  /** @param {Area} area */
  fit({ min, max }) {
    [this.x, this.y] = [(min[0] + max[0]) / 2, (min[1] + max[1]) / 2];
    const fitting = Math.min(this.width / (max[0] - min[0]), this.height / (max[1] - min[1]));
    this.zoom((Number.isFinite(fitting) ? fitting * 0.92 : 1) / this.scale);
  }

  /** What is in view, with a margin, so that a pan has something to show before the next frame comes. */
  query() {
    const margin = 60;
    const [left, top] = this.toWorld([-margin, -margin]);
    const [right, bottom] = this.toWorld([this.width + margin, this.height + margin]);
    return { left, bottom, right, top };
  }
}
