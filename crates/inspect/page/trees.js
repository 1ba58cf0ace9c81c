// The three trees: bytes, time and the graph.

import { byId, listIn, make, optionsIn, setText, typedById } from "./dom.js";
import { bytes, count, percent, time } from "./format.js";

/** @import {Focus, GraphNode, Report, Share} from "./api.js" */
/** @typedef {{path: string, depth: number, node: Share, share: number, isOpen: boolean}} Line */

class Tree {
  /** Which branches the user has opened or shut, by path. @type {Map<string, boolean>} */
  #toggled = new Map();
  /** @type {Share[]} */
  #tops = [];
  #total = 0;
  /** The paths of the lines on the screen, from the top. @type {string[]} */
  #order = [];
  #list;
  #openDepth;
  #showLines;

  /**
   * @param {string} id
   * @param {number} openDepth Branches above this depth start open.
   * @param {(node: Share, share: number) => [amount: string, share: string]} words
   */
  constructor(id, openDepth, words) {
    this.#openDepth = openDepth;
    this.#list = byId(id);
    this.#showLines = listIn(this.#list, () => this.#makeRow(words));
  }

  /** @param {Share[]} tops @param {number} total What a whole bar stands for. */
  show(tops, total) {
    [this.#tops, this.#total] = [tops, total];
    const lines = this.#lines(tops, "", 0);
    this.#order = lines.map(({ path }) => path);
    this.#showLines(lines);
  }

  /** @param {Share[]} nodes @param {string} parent @param {number} depth @returns {Line[]} */
  #lines(nodes, parent, depth) {
    const siblings = nodes.map((node, index) => {
      const namesakes = nodes.slice(0, index).filter(({ name }) => name === node.name).length;
      const path = `${parent}/${node.name}#${namesakes}`;
      return { node, path, place: this.#order.includes(path) ? this.#order.indexOf(path) : this.#order.length };
    });
    // Lines must not trade places under the pointer.
    if (this.#list.matches(":hover")) siblings.sort((a, b) => a.place - b.place);
    return siblings.flatMap(({ node, path }) => {
      const isOpen = this.#toggled.get(path) ?? depth < this.#openDepth;
      const line = { path, depth, node, share: this.#total > 0 ? node.amount / this.#total : 0, isOpen };
      return [line, ...(isOpen ? this.#lines(node.parts, path, depth + 1) : [])];
    });
  }

  /** @param {ConstructorParameters<typeof Tree>[2]} words @returns {[HTMLElement, (line: Line) => void]} */
  #makeRow(words) {
    const [toggle, name, amount, share] = [
      make("button"),
      make("span", "name"),
      make("span", "amount"),
      make("span", "share"),
    ];
    const element = make("li", "", toggle, name, amount, share);
    /** @type {Line} */
    let shown;
    element.addEventListener("click", () => {
      this.#toggled.set(shown.path, !shown.isOpen);
      this.show(this.#tops, this.#total);
    });
    return [
      element,
      (line) => {
        shown = line;
        const [amountText, shareText] = words(line.node, line.share);
        Object.assign(toggle, {
          disabled: line.node.parts.length === 0,
          ariaExpanded: String(line.isOpen),
          ariaLabel: line.node.name,
        });
        setText(toggle, line.isOpen ? "▾" : "▸");
        setText(name, (name.title = line.node.name));
        setText(amount, amountText);
        setText(share, shareText);
        element.style.setProperty("--depth", String(line.depth));
        element.style.setProperty("--share", `${Math.min(line.share, 1) * 100}%`);
      },
    ];
  }
}

const bytesTree = new Tree("bytes", 1, ({ amount }, share) => [bytes(amount), percent(share)]);
const timeTree = new Tree("time", 9, ({ amount }, share) => [time(amount), percent(share)]);
const graphTree = new Tree("graph", 9, ({ amount, parts }) => [amount || !parts.length ? count(amount) : "", ""]);

/** @param {Share} share @returns {Share} */
function largestFirst(share) {
  return { ...share, parts: share.parts.map(largestFirst).sort((a, b) => b.amount - a.amount) };
}

/** @param {GraphNode} node @returns {Share} */
function asShare({ name, actors, children }) {
  return { name, amount: actors, parts: children.map(asShare) };
}

const bytesOf = typedById("bytes-of", HTMLSelectElement);
const showChoices = optionsIn(bytesOf);

/** @param {Focus | null | undefined} focus */
const whyNoBytes = (focus) => (focus === null ? "no such connection" : focus?.gateway ? "on its gateway" : "measuring");

/**
 * @param {Report} report
 * @param {string | null} connection The one that was picked when it was asked for.
 * @param {Focus | null | undefined} focus What the last frame said of it, if one has come since.
 */
export function showTrees({ costs, pickedBytes, graph, actors }, connection, focus) {
  const note = costs ? (costs.isExact ? "a tick" : "a tick, sampled") : "measuring";
  graphTree.show([asShare(graph)], actors);
  timeTree.show(costs ? largestFirst(costs.seconds).parts : [], costs?.seconds.amount ?? 0);
  setText(byId("time-note"), note);

  const showBytes = () => {
    const isOfOne = connection !== null && bytesOf.value === "picked";
    const sent = isOfOne ? pickedBytes : costs?.bytes;
    bytesTree.show(sent ? largestFirst(sent).parts : [], sent?.amount ?? 0);
    setText(byId("bytes-note"), !isOfOne ? note : sent ? "a tick" : whyNoBytes(focus));
  };
  showChoices([
    ["picked", `To ${connection}`],
    ["all", "To all"],
  ]);
  Object.assign(bytesOf, { hidden: connection === null, onchange: showBytes });
  showBytes();
}
