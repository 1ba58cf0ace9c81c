// The map: where it looks, what it asks for, and what a click picks.

import { Camera } from "./camera.js";
import { byId, optionsIn, setText, typedById } from "./dom.js";
import { draw, ringRadius } from "./draw.js";
import { distance } from "./format.js";
import { listen, ZOOM_STEP } from "./gestures.js";
import { showLegend } from "./legend.js";

/** @import {Class, Frame, Point, Report, Viewer} from "./api.js" */
/** @import {Range} from "./draw.js" */
/** @typedef {{connection: string, actor?: never} | {actor: string, classIndex: number, connection?: never}} Target */
/** @typedef {{x: number, y: number, scale: number, space: number, isFollowing: boolean}} Place */

/** How near a click must be, in pixels. */
const REACH = 10;
/** For a game whose every class is seen from any distance. */
const FALLBACK_CELL = 1000;

export class WorldMap {
  #canvas = typedById("map", HTMLCanvasElement);
  #spaceSelect = typedById("space", HTMLSelectElement);
  #cellSelect = typedById("cell", HTMLSelectElement);
  #showSpaces = optionsIn(this.#spaceSelect);
  #showCells = optionsIn(this.#cellSelect);
  #camera = new Camera();
  /** @type {Frame | null} */
  #frame = null;
  /** @type {Class[]} */
  #classes = [];
  #axes = ["x", "y"];
  /** The classes that have been seen on the map. The others have no range or cell to show. @type {Set<number>} */
  #placed = new Set();
  #space = 0;
  /** @type {number | null} */
  #chosenCell = null;
  /** What to look at when the next frame comes. @type {"world" | "connection" | "actor" | null} */
  #goal = "world";
  /** @type {Point | null} */
  #pointer = null;
  #isFollowing = false;
  #isDrawDue = false;

  /** @param {Place | null} place Where to start. @param {(target: Target | null) => void} onPick */
  constructor(place, onPick) {
    if (place) {
      [this.#camera.x, this.#camera.y, this.#space, this.#goal] = [place.x, place.y, place.space, null];
      this.#camera.zoom(place.scale);
      this.follow(place.isFollowing);
    }
    listen(this.#canvas, {
      pan: (right, down) => {
        this.follow(false);
        this.#camera.pan(right, down);
        this.#redraw();
      },
      zoom: (factor, pixel) => this.#zoom(factor, pixel),
      pick: (pixel) => onPick(this.#targetAt(pixel)),
      hover: (pixel) => {
        this.#pointer = pixel;
        this.#showPointer();
      },
    });
    byId("zoom-in").addEventListener("click", () => this.#zoom(ZOOM_STEP));
    byId("zoom-out").addEventListener("click", () => this.#zoom(1 / ZOOM_STEP));
    byId("fit").addEventListener("click", () => this.goTo("world"));
    byId("follow").addEventListener("click", () => this.follow(!this.#isFollowing));
    this.#cellSelect.addEventListener("change", () => (this.#chosenCell = Number(this.#cellSelect.value)));
    this.#spaceSelect.addEventListener("change", () => {
      this.#space = Number(this.#spaceSelect.value);
      this.goTo("world");
    });
    new ResizeObserver(() => this.#paint()).observe(this.#canvas);
    this.#paint();
  }

  /** What the next frame should hold. */
  query() {
    return { ...this.#camera.query(), cell: this.#cellSize(), space: this.#space };
  }

  /** Null until it has found the world. @returns {Place | null} */
  place() {
    const { x, y, scale } = this.#camera;
    return this.#goal === "world" ? null : { x, y, scale, space: this.#space, isFollowing: this.#isFollowing };
  }

  /** @param {"world" | "connection" | "actor"} goal */
  goTo(goal) {
    this.#goal = goal;
    this.follow(goal === "connection");
  }

  /** Keeps the picked connection in the middle, or stops. @param {boolean} isOn */
  follow(isOn) {
    this.#isFollowing = isOn;
    byId("follow").ariaPressed = String(isOn);
  }

  /** @param {Report} report */
  describe({ classes, axes }) {
    if (JSON.stringify(classes) !== JSON.stringify(this.#classes)) this.#placed.clear();
    [this.#classes, this.#axes] = [classes, axes];
  }

  /** @param {Frame} frame @param {ReturnType<WorldMap["query"]>} query What it answers. */
  show(frame, query) {
    if (query.space !== this.#space) return;
    frame.inView.forEach((amount, index) => amount > 0 && this.#placed.add(index));
    frame.focus?.dots.forEach(([[, classIndex]]) => this.#placed.add(classIndex));
    this.#aim(frame);
    if (query.space !== this.#space) return;
    this.#frame = frame;
    showLegend(frame, this.#classes, this.#placed, query.cell);
    this.#showChoices(frame);
    this.#redraw();
  }

  /** @param {Frame} frame */
  #aim({ bounds, spaces, focus, actor }) {
    const eye = focus?.eyes.find(({ space }) => space === this.#space) ?? focus?.eyes[0];
    const subject = this.#goal === "actor" ? actor : this.#isFollowing ? eye : null;
    if (subject?.at) {
      [this.#camera.x, this.#camera.y] = subject.at;
      this.#space = subject.space;
    }
    const reach = this.#usualRange() * 1.1;
    if (this.#goal === "connection" && eye && reach > 0) {
      const [x, y] = eye.at;
      this.#camera.fit({ min: [x - reach, y - reach], max: [x + reach, y + reach] });
    } else if (this.#goal === "world" && bounds) {
      this.#camera.fit(bounds);
    } else if (this.#goal === "world") {
      this.#space = spaces[0] ?? this.#space;
      return;
    }
    this.#goal = null;
  }

  /** @param {Frame} frame */
  #showChoices({ spaces }) {
    const choices = [...new Set([...spaces, this.#space])].sort((a, b) => a - b);
    this.#showSpaces(choices.map((space) => [space, `Space ${space}`]));
    this.#showCells([...new Set(this.#cellSizes())].map((size) => [size, `Cells of ${distance(size)}`]));
    this.#spaceSelect.hidden = choices.length < 2;
    this.#cellSelect.hidden = this.#cellSelect.length === 0;
    select(this.#spaceSelect, this.#space);
    select(this.#cellSelect, this.#cellSize());
  }

  #placedClasses() {
    return this.#classes.filter((_, index) => this.#placed.has(index));
  }

  #cellSizes() {
    return this.#placedClasses()
      .flatMap(({ cellSize }) => cellSize ?? [])
      .sort((a, b) => a - b);
  }

  #cellSize() {
    const sizes = this.#cellSizes();
    return sizes.find((size) => size === this.#chosenCell) ?? sizes[sizes.length >> 1] ?? FALLBACK_CELL;
  }

  /** A range belongs to a class, not to a viewer, so there is a ring for each cull distance. @returns {Range[]} */
  #ranges() {
    /** @type {Map<number, string[]>} */
    const names = new Map();
    for (const { name, cullDistance } of this.#placedClasses()) {
      if (cullDistance) names.set(cullDistance, [...(names.get(cullDistance) ?? []), name]);
    }
    return [...names].map(([radius, names]) => ({ radius, names })).sort((a, b) => a.radius - b.radius);
  }

  /** The largest, but for those far beyond the rest. */
  #usualRange() {
    const radii = this.#ranges().map(({ radius }) => radius);
    return Math.max(0, ...radii.filter((radius) => radius <= 2 * (radii[radii.length >> 1] ?? 0)));
  }

  /** @param {number} factor @param {Point} [pixel] */
  #zoom(factor, pixel) {
    this.#camera.zoom(factor, this.#isFollowing ? undefined : pixel);
    this.#redraw();
  }

  /**
   * A viewer often stands on an actor. The viewer wins until a connection is picked. After that it is whichever is
   * nearer, the ring's line or the actor's dot.
   *
   * @param {Point} pixel @returns {Target | null}
   */
  #targetAt([left, top]) {
    const frame = this.#frame;
    if (!frame) return null;
    const { dots, viewers, focus } = frame;
    /** @param {number} x @param {number} y */
    const gap = (x, y) => Math.hypot(this.#camera.left(x) - left, this.#camera.top(y) - top);
    /** @param {Viewer} viewer */
    const ringGap = ([id, x, y]) => (focus ? Math.abs(gap(x, y) - ringRadius(this.#camera, frame, id)) : gap(x, y));
    const viewer = nearest(viewers, ringGap);
    const dot = nearest([...dots, ...(focus?.dots.map(([held]) => held) ?? [])], ([, , x, y]) => gap(x, y));
    if (viewer && !(focus && dot && gap(dot[2], dot[3]) < ringGap(viewer))) return { connection: viewer[0] };
    return dot ? { actor: dot[0], classIndex: dot[1] } : null;
  }

  #showPointer() {
    const target = this.#pointer && this.#targetAt(this.#pointer);
    const place = this.#pointer ? this.#camera.toWorld(this.#pointer) : [];
    const parts = place.map((at, axis) => `${this.#axes[axis]} ${at.toFixed(this.#camera.scale > 1 ? 1 : 0)}`);
    if (target?.connection) parts.unshift(`Connection ${target.connection}`);
    else if (target?.actor) parts.unshift(`${this.#classes[target.classIndex]?.name ?? "Actor"} ${target.actor}`);
    setText(byId("pointer"), parts.join(" · "));
    this.#canvas.classList.toggle("over-something", Boolean(target));
  }

  #redraw() {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    requestAnimationFrame(() => {
      this.#isDrawDue = false;
      this.#paint();
    });
  }

  #paint() {
    const [canvas, camera] = [this.#canvas, this.#camera];
    [camera.width, camera.height] = [Math.max(canvas.clientWidth, 1), Math.max(canvas.clientHeight, 1)];
    const [width, height] = [Math.round(camera.width * devicePixelRatio), Math.round(camera.height * devicePixelRatio)];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const pen = canvas.getContext("2d");
    if (!pen || !this.#frame) return;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    draw(pen, camera, this.#frame, this.#ranges(), this.#space);
    this.#showPointer();
  }
}

/** Sets it only if it differs, since it may be open. @param {HTMLSelectElement} list @param {number} value */
function select(list, value) {
  if (list.value !== String(value)) list.value = String(value);
}

/** @template T @param {T[]} things @param {(thing: T) => number} gapTo @returns {T | undefined} */
function nearest(things, gapTo) {
  let [best, least] = [/** @type {T | undefined} */ (undefined), REACH];
  for (const thing of things) {
    const gap = gapTo(thing);
    if (gap <= least) [best, least] = [thing, gap];
  }
  return best;
}
