// The panel of the picked connection.

import { byId, figuresIn, setText } from "./dom.js";
import { byteRate, count, percent, ticks, time, UNKNOWN } from "./format.js";
import { keyIn } from "./legend.js";
import { STATES } from "./palette.js";

/** @import {Focus, Row} from "./api.js" */

const showStates = keyIn(byId("states"));
const showFacts = figuresIn(byId("connection-facts"));

/** @param {string | null} id @param {Focus | null} focus @param {Row | null} row */
export function showConnection(id, focus, row) {
  const itsRow = row?.id === id ? row : null;
  setText(byId("connection-title"), id === null ? "Connection" : `Connection ${id}`);
  setText(byId("connection-text"), sentence(id, focus, itsRow));
  byId("drop-connection").hidden = id === null;
  byId("follow").hidden = !focus?.eyes.length;
  showStates(focus?.gateway === null ? STATES.map((state, index) => [state, focus.counts[index] ?? 0]) : []);
  showFacts(focus ? facts(focus, itsRow) : []);
}

/** @param {string | null} id @param {Focus | null} focus @param {Row | null} row */
function sentence(id, focus, row) {
  if (id === null) return "Pick a viewer on the map or a row below, to see its range and what its client holds.";
  if (!focus) return "No connection has this id. It may have ended.";
  if (focus.isPartial) return "It holds too many actors to list. These are some of them.";
  if (!row) return "…";
  const sent = byteRate(row.bytesPerSecond) + (row.budget === null ? ", no budget" : ` of ${byteRate(row.budget)}`);
  const link = `${row.rtt > 0 ? time(row.rtt) : UNKNOWN} round trip · ${percent(row.loss)} loss · ${sent}`;
  return focus.gateway === null ? link : `${link}. Only its gateway knows what it holds.`;
}

/** @param {Focus} focus @param {Row | null} row @returns {[string, string][]} */
function facts({ version, isEarlier, gateway }, row) {
  const inputs = row?.inputs;
  /** @type {[string, string | null | undefined][]} */
  const all = [
    ["Schema", `${version || "no version"}${isEarlier ? " (earlier)" : ""}`],
    ["Inputs", inputs && `${count(inputs.perSecond)} a second, ${percent(inputs.late)} late`],
    ["Lead", inputs && ticks(inputs.lead)],
    ["Gateway", gateway],
  ];
  return all.flatMap(([label, value]) => (value ? [[label, value]] : []));
}
