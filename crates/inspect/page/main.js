// Ties the page together: what is picked, and the polls.

import { setToken, takeTokenFromAddress } from "./access.js";
import { actorId, connectionId, readAddress, startAfresh, writeAddress } from "./address.js";
import { getFrame, getHolders, getReport, poll } from "./api.js";
import { showActor, showHolders } from "./actor.js";
import { showConnection } from "./connection.js";
import { byId, onSubmit, typedById } from "./dom.js";
import { WorldMap } from "./map.js";
import { showLive, showTrouble } from "./status.js";
import { ConnectionTable } from "./table.js";
import { startTimeline } from "./timeline.js";
import { showGateways, showTotals } from "./totals.js";
import { showTrees } from "./trees.js";

/** @import {Picks} from "./address.js" */
/** @import {Focus, Report, Unanswered} from "./api.js" */

const FRAME_MS = 1000 / 15;
const REPORT_MS = 1000;
/** Browsers limit how often a page may change its address. */
const ADDRESS_MS = 400;

takeTokenFromAddress();
const bookmark = readAddress();
/** The picks are replaced on each change, so that an answer can be told to be out of date. */
let { world, picks } = bookmark;
/** @type {Report | null} */
let report = null;
/** Undefined until a frame has answered the pick. @type {Focus | null | undefined} */
let focus;
let hasShownAnything = false;
let isLeaving = false;

const map = new WorldMap(bookmark.place, (target) => {
  if (target?.connection) map.follow(false);
  pick(target?.connection ? { connection: target.connection } : { actor: target?.actor ?? null });
});
const table = new ConnectionTable(goToConnection, () => hurryReport());

// At once, or the header would grow after the map has been fitted to its room.
showTotals(null);
showConnection(null, null, null);
showActor(null, null, []);
const hurryReport = poll(REPORT_MS, refreshReport, onTrouble);
const hurryHolders = poll(REPORT_MS, refreshHolders, onTrouble);
poll(FRAME_MS, refreshFrame, onTrouble);
startTimeline();
setInterval(saveAddress, ADDRESS_MS);

/** @param {Partial<Picks>} change */
function pick(change) {
  picks = { ...picks, ...change };
  if ("connection" in change) {
    focus = undefined;
    hurryReport();
  }
  if ("actor" in change) {
    showHolders(null, goToConnection);
    hurryHolders();
  }
  saveAddress();
}

/** @param {string | null} connection */
function goToConnection(connection) {
  map.goTo("connection");
  pick({ connection });
}

function saveAddress() {
  if (hasShownAnything && !isLeaving) writeAddress({ world, picks, place: map.place() });
}

/** Loading the page again is the surest way to forget all that it has shown. @param {() => void} load */
function leave(load) {
  if (!isLeaving) load();
  isLeaving = true;
}

/** @param {Unanswered} trouble */
function onTrouble(trouble) {
  showTrouble(trouble);
  if (trouble.status === 401 && hasShownAnything) leave(() => location.reload());
}

async function refreshFrame() {
  const [query, asked] = [map.query(), picks];
  const frame = await getFrame({ ...query, ...asked });
  if (frame.world !== (world ??= frame.world)) return leave(startAfresh);
  hasShownAnything = true;
  showLive();
  if (asked !== picks) return;
  // A search may have given only the part before the dot.
  if (frame.focus && frame.focus.id !== picks.connection) pick({ connection: frame.focus.id });
  focus = frame.focus;
  map.show(frame, query);
  showConnection(picks.connection, frame.focus, report?.table.picked ?? null);
  showActor(picks.actor, frame.actor, report?.classes ?? []);
  byId("status").title = `Tick ${frame.tick}`;
}

async function refreshReport() {
  const [query, { connection }] = [table.query(), picks];
  report = await getReport({ ...query.order, rows: query.heldIds, connection });
  map.describe(report);
  table.show(report.table, query);
  showTrees(report, connection, focus);
  showTotals(report);
  showGateways(report.gateways);
}

async function refreshHolders() {
  const { actor } = picks;
  const holders = actor === null ? null : await getHolders({ actor });
  if (actor === picks.actor) showHolders(holders, goToConnection);
}

onSubmit("token-form", "token", setToken);
onSubmit("find-connection", "find-connection-id", (text) => goToConnection(connectionId(text)));
onSubmit("find", "find-id", (text) => {
  map.goTo("actor");
  pick({ actor: actorId(text) });
});
byId("drop-connection").addEventListener("click", () => pick({ connection: null }));
byId("drop-actor").addEventListener("click", () => pick({ actor: null }));
// The page's own changes raise no event, so this is a link that was pasted.
addEventListener("hashchange", () => leave(() => location.reload()));
addEventListener("keydown", (event) => {
  if (event.key === "Escape") pick(picks.actor === null ? { connection: null } : { actor: null });
});
if (matchMedia("(max-width: 820px)").matches) typedById("legend", HTMLDetailsElement).open = false;
