// The panels of the picked connection and the picked actor.

import { byId, figuresIn, setText } from "./dom.js";
import { byteRate, distance, percent, time } from "./format.js";
import { keyIn } from "./legend.js";
import { STATES } from "./palette.js";

/** @import {ActorFacts, Class, Focus, Row} from "./api.js" */

const showStates = keyIn(byId("states"));
const showFacts = figuresIn(byId("actor-facts"));

/** @param {string | null} id @param {Focus | null} focus @param {Row | null} row */
export function showConnection(id, focus, row) {
  setText(byId("connection-title"), id === null ? "Connection" : `Connection ${id}`);
  setText(byId("connection-text"), connectionText(id, focus, row));
  byId("drop-connection").hidden = id === null;
  byId("follow").hidden = !focus?.eyes.length;
  showStates(focus ? STATES.map((state, index) => [state, focus.counts[index] ?? 0]) : []);
}

/** @param {string | null} id @param {Focus | null} focus @param {Row | null} row */
function connectionText(id, focus, row) {
  if (id === null) return "Pick a viewer on the map or a row below, to see its range and what its client holds.";
  if (!focus) return "It has ended.";
  if (focus.isPartial) return "It holds too many actors to list. These are some of them.";
  if (row?.id !== id) return "…";
  const sent =
    row.budget === null
      ? `${byteRate(row.bytesPerSecond)}, no budget`
      : `${byteRate(row.bytesPerSecond)} of ${byteRate(row.budget)}`;
  return `${time(row.rtt)} round trip · ${percent(row.loss)} loss · ${sent}`;
}

/** @param {string | null} id @param {ActorFacts | null} actor @param {Class[]} classes */
export function showActor(id, actor, classes) {
  const name = (actor && classes[actor.class]?.name) ?? "Actor";
  setText(byId("actor-title"), id === null ? name : `${name} ${id}`);
  setText(byId("explanation"), actor?.explanation ?? actorHint(id, actor));
  byId("explanation").classList.toggle("hint", !actor?.explanation);
  byId("drop-actor").hidden = id === null;
  showFacts(
    actor
      ? [
          ["Position", actor.position?.map((axis) => axis.toFixed(1)).join(", ") ?? "none"],
          ["Cull distance", distance(actor.cullDistance)],
          ["Dormancy", actor.dormancy],
          ["Owner", actor.owner ?? "none"],
        ]
      : [],
  );
}

/** @param {string | null} id @param {ActorFacts | null} actor */
function actorHint(id, actor) {
  if (id === null) return "Pick an actor on the map, to read why the connection has it or lacks it.";
  return actor ? "Pick a connection too, to read why it has this actor or lacks it." : "No living actor has this id.";
}
