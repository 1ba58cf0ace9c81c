// The figures of the whole server, and of its gateways.

import { byId, figuresIn, listIn, make, setText } from "./dom.js";
import { byteRate, count, percent, ticks, time, UNKNOWN } from "./format.js";

/** @import {Gateway, Report} from "./api.js" */

const showFigures = figuresIn(byId("totals"));

/** @param {Report | null} report */
export function showTotals(report) {
  const [rates, costs] = [report?.rates, report?.costs];
  showFigures([
    ["Actors", report ? count(report.actors) : UNKNOWN],
    ["Connections", report ? count(report.table.total) : UNKNOWN],
    ["Out of budget", report ? count(report.saturated) : UNKNOWN],
    ["Ticks a second", rates ? count(rates.ticksPerSecond) : UNKNOWN],
    ["A tick takes", costs ? time(costs.seconds.amount) : UNKNOWN],
    ["This page adds", costs ? time(costs.ownSeconds) : UNKNOWN],
    ["Sent", byteRate(rates?.bytesPerSecond ?? null)],
    ["Loss", percent(rates?.loss ?? null)],
  ]);
}

const showGatewayRows = listIn(byId("gateway-rows"), () => {
  const cells = [make("td"), make("td"), make("td"), make("td")];
  /** @param {Gateway} gateway */
  const fill = ({ name, connections, actors, ticksBehind }) => {
    const texts = [name, count(connections), count(actors), ticks(ticksBehind)];
    cells.forEach((cell, index) => setText(cell, texts[index] ?? ""));
  };
  return [make("tr", "", ...cells), fill];
});

/** @param {Gateway[]} gateways */
export function showGateways(gateways) {
  byId("gateways").hidden = gateways.length === 0;
  showGatewayRows(gateways);
}
