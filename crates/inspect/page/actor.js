// The panel of the picked actor.

import { byId, figuresIn, listIn, make, setText } from "./dom.js";
import { count, distance } from "./format.js";

/** @import {ActorFacts, Class, Holders, Group} from "./api.js" */

/** @type {Record<string, string>} */
const DORMANCY = {
  Never: "can never sleep",
  Awake: "stays awake",
  All: "sleeps wherever it has arrived",
  Partial: "sleeps where the game says",
  Initial: "sleeps on the map, untouched",
};

/** In the server's order. */
const STANDINGS = [
  "Asleep for",
  "Awake for",
  "Waits for an ack from",
  "An update is owed to",
  "Kept out of range, as it last was, by",
  "Only gateways know of",
];

const showFacts = figuresIn(byId("actor-facts"));

/** @param {string | null} id @param {ActorFacts | null} actor @param {Class[]} classes */
export function showActor(id, actor, classes) {
  const name = (actor && classes[actor.class]?.name) ?? "Actor";
  setText(byId("actor-title"), id === null ? name : `${name} ${id}`);
  setText(byId("explanation"), actor?.explanation ?? hint(id, actor));
  byId("explanation").classList.toggle("hint", !actor?.explanation);
  byId("drop-actor").hidden = id === null;
  showFacts(actor ? facts(actor) : []);
}

/** @param {string | null} id @param {ActorFacts | null} actor */
function hint(id, actor) {
  if (id === null) return "Pick an actor on the map, to read why the connection has it or lacks it.";
  return actor
    ? "Pick a live connection too, to read why it has this actor or lacks it."
    : "No living actor has this id.";
}

/** @param {ActorFacts} actor @returns {[string, string][]} */
function facts(actor) {
  /** @type {[string, string | null][]} */
  const all = [
    ["Position", actor.position?.map((axis) => axis.toFixed(1)).join(", ") ?? "none"],
    ["Cull distance", distance(actor.cullDistance)],
    ["Dormancy", DORMANCY[actor.dormancy] ?? actor.dormancy],
    ["Owner", actor.owner],
    ["Space", actor.space === 0 ? null : String(actor.space)],
    ["Level", actor.level === null ? null : String(actor.level)],
    ["Hidden", actor.isHidden ? "yes" : null],
  ];
  return all.flatMap(([label, value]) => (value === null ? [] : [[label, value]]));
}

/** @typedef {(connection: string) => void} OnPick */

/** @returns {[HTMLElement, (item: {id: string, onPick: OnPick}) => void]} */
function makeLink() {
  const button = make("button");
  return [
    button,
    ({ id, onPick }) => {
      setText(button, id);
      button.onclick = () => onPick(id);
    },
  ];
}

const showGroups = listIn(byId("holders"), () => {
  const [label, links, rest] = [make("span", "hint"), make("span", "links"), make("span", "hint")];
  const showLinks = listIn(links, makeLink);
  /** @param {Group & {standing: string, onPick: OnPick}} group */
  const fill = ({ standing, total, first, onPick }) => {
    setText(label, standing);
    showLinks(first.map((id) => ({ id, onPick })));
    setText(rest, total > first.length ? `and ${count(total - first.length)} more` : "");
  };
  return [make("li", "", label, links, rest), fill];
});

/** @param {Holders | null} holders @param {OnPick} onPick */
export function showHolders(holders, onPick) {
  // Links must not trade places under the pointer.
  if (holders !== null && byId("holders").matches(":hover")) return;
  const groups = (holders ?? []).map((group, index) => ({ ...group, standing: STANDINGS[index] ?? "", onPick }));
  showGroups(groups.filter(({ total }) => total > 0));
}
