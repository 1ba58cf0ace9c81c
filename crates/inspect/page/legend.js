// The keys and notes around the map.

import { byId, listIn, make, setText } from "./dom.js";
import { count, distance } from "./format.js";
import { classColour, GROUND, shade, VIEWER } from "./palette.js";

/** @import {Class, Frame} from "./api.js" */
/** @import {Mark} from "./palette.js" */

/** @param {HTMLElement} parent @returns {(entries: [mark: Mark, amount: number][]) => void} */
export function keyIn(parent) {
  return listIn(parent, () => {
    const [swatch, name, number] = [make("span"), make("span", "name"), make("span", "count")];
    return [
      make("li", "", swatch, name, number),
      ([mark, amount]) => {
        swatch.className = `swatch ${mark.shape}`;
        swatch.style.background = mark.shape === "viewer" ? "" : mark.colour;
        setText(name, mark.name);
        setText(number, count(amount));
      },
    ];
  });
}

const showClasses = keyIn(byId("classes"));
byId("shades").style.background = `linear-gradient(to right, ${shade(0)}, ${shade(1)}) ${GROUND}`;

/** @param {Frame} frame @param {Class[]} classes @param {Set<number>} listed @param {number} cellSize */
export function showLegend(frame, classes, listed, cellSize) {
  /** @type {[Mark, number][]} */
  const entries = classes.map(({ name }, index) => [
    { name, colour: classColour(index), shape: "circle" },
    frame.inView[index] ?? 0,
  ]);
  showClasses([...entries.filter((_, index) => listed.has(index)), [VIEWER, frame.viewersInView]]);

  const fullest = Math.max(0, ...frame.cells.counts);
  byId("shading").hidden = fullest === 0;
  setText(byId("fullest"), count(fullest));

  const actors = frame.inView.reduce((sum, each) => sum + each, 0);
  const thinned = [
    ...(frame.dots.length < actors ? [`${count(frame.dots.length)} of ${count(actors)} actors`] : []),
    ...(frame.viewers.length < frame.viewersInView
      ? [`${count(frame.viewers.length)} of ${count(frame.viewersInView)} viewers`]
      : []),
  ];
  const notes = [
    ...(frame.bounds ? [] : ["Nothing in this space has a position."]),
    ...(thinned.length > 0 ? [`Showing ${thinned.join(" and ")}. Zoom in for all.`] : []),
    ...(frame.cells.size > cellSize * 1.5 ? [`Cells are merged to ${distance(frame.cells.size)}.`] : []),
  ];
  setText(byId("map-note"), notes.join(" "));
}
