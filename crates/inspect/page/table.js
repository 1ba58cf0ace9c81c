// The table of connections. The server sorts all of them, and sends one page.

import { byId, listIn, make, setText, typedById } from "./dom.js";
import { byteRate, count, percent, ticks, UNKNOWN } from "./format.js";

/** @import {Row, Table} from "./api.js" */

/** @type {{key: keyof Row, title: string, help: string, text: (row: Row) => string}[]} */
const COLUMNS = [
  { key: "id", title: "Id", help: "As a ConnectionId displays", text: (row) => row.id },
  {
    key: "rtt",
    title: "Round trip",
    help: "Smoothed",
    text: (row) => (row.rtt > 0 ? `${count(row.rtt * 1000)} ms` : UNKNOWN),
  },
  {
    key: "loss",
    title: "Loss",
    help: "Of the datagrams sent in the last five seconds",
    text: (row) => percent(row.loss),
  },
  {
    key: "bytesPerSecond",
    title: "Sent",
    help: "Over the last five seconds",
    text: (row) => byteRate(row.bytesPerSecond),
  },
  {
    key: "budgetUsed",
    title: "Budget used",
    help: "Red while the budget holds something back",
    text: (row) => percent(row.budgetUsed),
  },
  { key: "channels", title: "Channels", help: "One for each awake actor", text: (row) => count(row.channels) },
  {
    key: "longestWait",
    title: "Longest wait",
    help: "The most that any change has waited on the budget",
    text: (row) => ticks(row.longestWait),
  },
];

export class ConnectionTable {
  #order = { sort: "id", descending: false, page: 0 };
  /** The rows on the screen, and the order that they answer. @type {{rows: Row[], order: object | null}} */
  #shown = { rows: [], order: null };
  #isPointedAt = false;
  #headings;
  #showRows;

  /** @param {(connection: string) => void} onPick @param {() => void} onOrder */
  constructor(onPick, onOrder) {
    /** @param {{sort?: string, descending?: boolean, page: number}} change */
    const reorder = (change) => {
      this.#order = { ...this.#order, ...change };
      this.#showOrder();
      byId("table-scroll").scrollTop = 0;
      onOrder();
    };
    this.#headings = COLUMNS.map(({ key, title, help }) => {
      const button = Object.assign(make("button", "", title), { title: help });
      // The worst come first, since those are what one looks for.
      const isDescendingNext = () => (this.#order.sort === key ? !this.#order.descending : key !== "id");
      button.addEventListener("click", () => reorder({ sort: key, descending: isDescendingNext(), page: 0 }));
      return Object.assign(make("th", "", button), { scope: "col" });
    });
    byId("columns").append(...this.#headings);
    byId("previous").addEventListener("click", () => reorder({ page: Math.max(this.#order.page - 1, 0) }));
    byId("next").addEventListener("click", () => reorder({ page: this.#order.page + 1 }));
    byId("rows").addEventListener("pointerenter", () => (this.#isPointedAt = true));
    byId("rows").addEventListener("pointerleave", () => (this.#isPointedAt = false));
    this.#showRows = listIn(byId("rows"), () => makeRow(onPick));
    this.#showOrder();
  }

  query() {
    return { order: this.#order, heldIds: this.#isHeld() ? this.#shown.rows.map(({ id }) => id).join("_") : null };
  }

  /** Rows must not trade places under the pointer or the focus, unless the user has asked for another order. */
  #isHeld() {
    const isInUse = this.#isPointedAt || byId("rows").querySelector(":focus-visible") !== null;
    return isInUse && this.#shown.order === this.#order;
  }

  /** @param {Table} table @param {ReturnType<ConnectionTable["query"]>} query What it answers. */
  show({ rows, total, page, pageSize, picked }, { order, heldIds }) {
    // The pointer has come or gone since it was asked for.
    if (order !== this.#order || (heldIds !== null) !== this.#isHeld()) return;
    const fresh = new Map(rows.map((row) => [row.id, row]));
    const shown = heldIds === null ? rows : this.#shown.rows.map((row) => fresh.get(row.id) ?? row);
    this.#shown = { rows: shown, order };
    this.#showRows(shown.map((row) => ({ row, isPicked: row.id === picked?.id, hasEnded: !fresh.has(row.id) })));
    if (heldIds !== null) return;
    this.#order.page = page;
    const [before, end] = [page * pageSize, page * pageSize + rows.length];
    setText(byId("rows-shown"), total === 0 ? "none yet" : `${count(before + 1)}–${count(end)} of ${count(total)}`);
    Object.assign(typedById("previous", HTMLButtonElement), { disabled: page === 0, hidden: total <= pageSize });
    Object.assign(typedById("next", HTMLButtonElement), { disabled: end >= total, hidden: total <= pageSize });
  }

  #showOrder() {
    const direction = this.#order.descending ? "descending" : "ascending";
    this.#headings.forEach((heading, index) => {
      heading.ariaSort = COLUMNS[index]?.key === this.#order.sort ? direction : null;
    });
  }
}

/**
 * @param {(connection: string) => void} onPick
 * @returns {[HTMLElement, (item: {row: Row, isPicked: boolean, hasEnded: boolean}) => void]}
 */
function makeRow(onPick) {
  const cells = COLUMNS.map(({ key, text }) => ({ cell: make("td", key), text }));
  const element = Object.assign(make("tr", "", ...cells.map(({ cell }) => cell)), { tabIndex: 0 });
  let id = "";
  element.addEventListener("click", () => onPick(id));
  element.addEventListener("keydown", (event) => event.key === "Enter" && onPick(id));
  return [
    element,
    ({ row, isPicked, hasEnded }) => {
      id = row.id;
      cells.forEach(({ cell, text }) => setText(cell, text(row)));
      element.ariaCurrent = String(isPicked);
      element.classList.toggle("ended", hasEnded);
      element.classList.toggle("saturated", row.isSaturated);
      element.style.setProperty("--share", `${Math.min(row.budgetUsed ?? 0, 1) * 100}%`);
    },
  ];
}
