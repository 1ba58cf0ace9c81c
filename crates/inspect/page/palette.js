// The colours and shapes that the map and its keys share.

/** @typedef {"circle" | "square" | "diamond" | "triangle" | "viewer"} Shape */
/** @typedef {{name: string, colour: string, shape: Shape}} Mark */

/**
 * In the server's order. Each has a shape too, for those who cannot tell the colours apart.
 *
 * @type {Mark[]}
 */
export const STATES = [
  { name: "Awake", colour: "#4ade80", shape: "circle" },
  { name: "Pending", colour: "#facc15", shape: "triangle" },
  { name: "Dormant", colour: "#5b8def", shape: "square" },
  { name: "Waiting on the budget", colour: "#ff5c7a", shape: "diamond" },
  { name: "Spawning or leaving", colour: "#e2e8f0", shape: "circle" },
];

/** @type {Mark} */
export const VIEWER = { name: "Viewers", colour: "#f8fafc", shape: "viewer" };

export const GROUND = "#0d1219";

/** A cell's colour over the ground. @param {number} share Of the actors of the fullest cell. */
export const shade = (share) => `rgb(74 127 184 / ${0.04 + 0.3 * share})`;

const CLASS_COLOURS = [
  "#fb923c",
  "#38bdf8",
  "#f472b6",
  "#c4a7fb",
  "#3f9d7c",
  "#fde68a",
  "#d4a373",
  "#5eead4",
  "#f87171",
  "#a3e635",
];

/** After the first ten, hues step by the golden angle. @param {number} index */
export const classColour = (index) => CLASS_COLOURS[index] ?? `hsl(${(index * 137.5) % 360} 70% 68%)`;
