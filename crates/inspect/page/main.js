// Ties the page together: what is picked, the two polls, and what is shown when the server does not answer.

import { getFrame, getReport, poll, setToken, takeTokenFromAddress } from "./api.js";
import { showActor, showConnection } from "./details.js";
import { byId, figuresIn, setText, typedById } from "./dom.js";
import { byteRate, count, percent, time, UNKNOWN } from "./format.js";
import { WorldMap } from "./map.js";
import { ConnectionTable } from "./table.js";
import { startTimeline } from "./timeline.js";
import { showTrees } from "./trees.js";

/** @import {Report, Unanswered} from "./api.js" */
/** @typedef {{connection: string | null, actor: string | null}} Picks */

const FRAME_MS = 1000 / 15;
const REPORT_MS = 1000;
const LARGEST_ID = 2n ** 64n - 1n;

/** Replaced on each change, so that an answer can be told to be out of date. @type {Picks} */
let picks = { connection: null, actor: null };
/** @type {Report | null} */
let report = null;

const showFigures = figuresIn(byId("totals"));
const map = new WorldMap((target) => {
  if (target?.connection) map.follow(false);
  pick(target?.connection ? { connection: target.connection } : { actor: target?.actor ?? null });
});
const table = new ConnectionTable(
  (connection) => {
    pick({ connection });
    map.goTo("connection");
  },
  () => hurryReport(),
);

takeTokenFromAddress();
// At once, or the header would grow after the map has been fitted to its room.
showTotals(null);
showConnection(null, null, null);
showActor(null, null, []);
const hurryReport = poll(REPORT_MS, refreshReport, showTrouble);
poll(FRAME_MS, refreshFrame, showTrouble);
startTimeline();

/** @param {Partial<Picks>} change */
function pick(change) {
  picks = { ...picks, ...change };
  if ("connection" in change) hurryReport();
}

async function refreshFrame() {
  const [query, asked] = [map.query(), picks];
  const frame = await getFrame({ ...query, ...asked });
  if (asked !== picks) return;
  map.show(frame, query);
  showConnection(picks.connection, frame.focus, report?.table.picked ?? null);
  showActor(picks.actor, frame.actor, report?.classes ?? []);
  byId("status").title = `Tick ${frame.tick}`;
}

async function refreshReport() {
  const order = table.query();
  report = await getReport({ ...order, connection: picks.connection });
  map.describe(report);
  table.show(report.table, order);
  showTrees(report);
  showTotals(report);
}

/** @param {Report | null} report */
function showTotals(report) {
  const [rates, costs] = [report?.rates, report?.costs];
  showFigures([
    ["Actors", report ? count(report.actors) : UNKNOWN],
    ["Connections", report ? count(report.table.total) : UNKNOWN],
    ["Out of budget", report ? count(report.saturated) : UNKNOWN],
    ["Ticks a second", rates ? count(rates.ticksPerSecond) : UNKNOWN],
    ["A tick takes", costs ? time(costs.seconds.amount) : UNKNOWN],
    ["Sent", byteRate(rates?.bytesPerSecond ?? null)],
    ["Loss", percent(rates?.loss ?? null)],
  ]);
}

/** @param {Unanswered | null} trouble */
function showTrouble(trouble) {
  const needsToken = trouble?.status === 401;
  document.body.classList.toggle("offline", trouble !== null);
  byId("trouble").hidden = trouble === null;
  byId("token-form").hidden = !needsToken;
  setText(byId("status"), !trouble ? "Live" : needsToken ? "Locked" : trouble.status === 503 ? "Paused" : "Offline");
  if (!trouble) return;
  const sentence = `${trouble.message.charAt(0).toUpperCase()}${trouble.message.slice(1)}.`;
  setText(byId("trouble-text"), needsToken ? sentence : `${sentence} The page keeps trying.`);
}

/** @param {string} form @param {string} field @param {(text: string) => void} use */
function onSubmit(form, field, use) {
  byId(form).addEventListener("submit", (event) => {
    event.preventDefault();
    use(typedById(field, HTMLInputElement).value);
    // Merely emptied, a required field would be marked as invalid.
    typedById(form, HTMLFormElement).reset();
  });
}

onSubmit("token-form", "token", setToken);
onSubmit("find", "find-id", (text) => {
  // No actor has the id 0.
  pick({ actor: BigInt(text) > LARGEST_ID ? "0" : text });
  map.goTo("actor");
});
byId("drop-connection").addEventListener("click", () => pick({ connection: null }));
byId("drop-actor").addEventListener("click", () => pick({ actor: null }));
addEventListener("hashchange", takeTokenFromAddress);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") pick(picks.actor === null ? { connection: null } : { actor: null });
});
if (matchMedia("(max-width: 820px)").matches) typedById("legend", HTMLDetailsElement).open = false;
