// The engine's events, as objects.

import { EMPTY } from "./engine.js";

/** @import { Actor, Actors } from "./actors.js" */
/** @import { Engine } from "./engine.js" */
/** @import { Schema } from "./manifest.js" */

/** Where the fields of `RepgraphClientEvent` lie on wasm32. */
const AT = { size: 72, kind: 4, actor: 8, tick: 24, changed: 32, other: 40, class: 48, call: 52, reason: 56, data: 60 };
/** In the order of the C API's enums, which count from 1. */
const [KINDS, REMOVALS, ENDINGS] = [
  "connected disconnected spawned beginPlay changed ownerChanged parentChanged resolved unresolved call removed " +
    "message matchStarted worldReset",
  "notRelevant destroyed levelUnloaded tornOff",
  "timedOut refused byServer byClient mismatch limit protocol transport",
].map((words) => ["", ...words.split(" ")]);

class Change {
  type = "changed";
  #events;
  #mask;

  /** @param {Events} events @param {Actor} actor @param {number} tick @param {bigint} mask */
  constructor(events, actor, tick, mask) {
    this.#events = events;
    this.#mask = mask;
    this.actor = actor;
    this.tick = tick;
  }

  /** @param {string} property */
  has(property) {
    const bit = this.actor.actorClass.bitOf(property);
    return bit >= 0 && ((this.#mask >> BigInt(bit)) & 1n) === 1n;
  }

  old() {
    return this.#events.readOld(this);
  }
}

export class Events {
  #engine;
  #client;
  #schema;
  #actors;
  #event;
  #poll;
  /** @type {object | undefined} */
  #current;

  /** @param {Engine} engine @param {bigint} client @param {Schema} schema @param {Actors} actors */
  constructor(engine, client, schema, actors) {
    this.#engine = engine;
    this.#client = client;
    this.#schema = schema;
    this.#actors = actors;
    this.#event = engine.struct(AT.size);
    this.#poll = engine.unchecked("repgraph_client_poll_event");
  }

  poll() {
    return (this.#current = this.#poll(this.#client, this.#event) === EMPTY ? undefined : this.#describe());
  }

  /** @param {Change} change */
  readOld(change) {
    if (change !== this.#current) throw new Error("a change's old values can be read only until the next event");
    const { actorClass } = change.actor;
    this.#engine.call("repgraph_client_read_old", this.#client, actorClass.layout, actorClass.struct);
    return actorClass.read();
  }

  /** @returns {object} */
  #describe() {
    const [{ view }, event] = [this.#engine, this.#event];
    const type = KINDS?.[view.getUint32(event + AT.kind, true)];
    const [id, tick] = [view.getBigUint64(event + AT.actor, true), Number(view.getBigUint64(event + AT.tick, true))];
    const actor = this.#actors.byId.get(id);
    if (type === "changed" && actor) {
      actor.isBehind = true;
      return new Change(this, actor, tick, view.getBigUint64(event + AT.changed, true));
    }
    const [reason, data] = [view.getUint32(event + AT.reason, true), this.#engine.slice(event + AT.data)];
    const actorClass = this.#schema.classes[view.getUint32(event + AT.class, true)];
    const call = this.#schema.calls[view.getUint32(event + AT.call, true)];
    switch (type) {
      case "disconnected":
        return { type, reason: ENDINGS?.[reason], message: this.#engine.text(...data) };
      case "spawned":
        return { type, actor: actorClass && this.#actors.add(id, actorClass), tick };
      case "removed":
        if (actor) this.#actors.remove(actor);
        return { type, actor, tick, reason: REMOVALS?.[reason] };
      case "call":
      case "message":
        return { type, ...(actor && { actor }), tick, name: call?.name, value: call?.read(this.#engine, data[0]) };
      case "resolved":
      case "unresolved":
        return { type, actor, tick, target: view.getBigUint64(event + AT.other, true) };
      default:
        if (!actor) return { type };
        // Another owner sees other properties.
        actor.isBehind = true;
        this.#actors.readLinks(actor);
        return { type, actor, tick };
    }
  }
}
