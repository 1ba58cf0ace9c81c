// The actors that a client holds, side by side with their ids in the engine's memory.

/** @import { Engine } from "./engine.js" */
/** @import { ActorClass } from "./manifest.js" */

/** Where the fields of `RepgraphActorInfo` lie on wasm32. */
const INFO = { size: 32, owner: 8, parent: 16, isOwned: 24, isPossessed: 25 };

export class Actor {
  isHeld = true;
  isOwned = false;
  isPossessed = false;
  /** @type {bigint | null} */
  owner = null;
  /** @type {bigint | null} */
  parent = null;
  /** Its place in the client's list. */
  index;
  /** Whether its state has changed since that was last read. */
  isBehind = true;

  #actors;
  /** @type {object} */
  #state = {};

  /** @param {Actors} actors @param {bigint} id @param {ActorClass} actorClass @param {number} index */
  constructor(actors, id, actorClass, index) {
    this.#actors = actors;
    this.id = id;
    this.actorClass = actorClass;
    this.className = actorClass.name;
    this.index = index;
  }

  /** One that has left the engine, with its event still to be polled, keeps what it had. */
  get state() {
    const read = this.isBehind && this.#actors.read("repgraph_client_read", this);
    if (read) [this.#state, this.isBehind] = [read, false];
    return this.#state;
  }

  sample() {
    return this.#actors.read("repgraph_client_sample", this) ?? this.state;
  }
}

export class Actors {
  /** @type {Actor[]} */
  list = [];
  /** @type {Map<bigint, Actor>} */
  byId = new Map();

  #engine;
  #client;
  #info;
  #oneId;
  /** Room in the engine for so many ids, and as many positions after them. */
  #room = { place: 0, count: 0 };
  #positions = new Float64Array(0);

  /** @param {Engine} engine @param {bigint} client */
  constructor(engine, client) {
    this.#engine = engine;
    this.#client = client;
    this.#info = engine.struct(INFO.size);
    this.#oneId = engine.allocate(8);
  }

  /** @param {bigint} id @param {ActorClass} actorClass */
  add(id, actorClass) {
    const actor = new Actor(this, id, actorClass, this.list.length);
    if (actor.index === this.#room.count) this.#grow();
    this.#place(actor);
    this.byId.set(id, actor);
    this.readLinks(actor);
    void actor.state;
    return actor;
  }

  /** @param {Actor} actor */
  remove(actor) {
    actor.isBehind = true;
    void actor.state;
    const last = this.list.pop();
    if (last && last !== actor) this.#place(Object.assign(last, { index: actor.index }));
    this.byId.delete(actor.id);
    [actor.isHeld, actor.index] = [false, -1];
  }

  /** @param {Actor} actor */
  readLinks(actor) {
    this.#engine.call("repgraph_client_actor_info", this.#client, actor.id, this.#info);
    const [{ view, bytes }, info] = [this.#engine, this.#info];
    actor.owner = view.getBigUint64(info + INFO.owner, true) || null;
    actor.parent = view.getBigUint64(info + INFO.parent, true) || null;
    actor.isOwned = Boolean(bytes[info + INFO.isOwned]);
    actor.isPossessed = Boolean(bytes[info + INFO.isPossessed]);
  }

  /** @param {string} how @param {Actor} actor */
  read(how, { id, actorClass, isHeld }) {
    if (!isHeld) return undefined;
    this.#engine.view.setBigUint64(this.#oneId, id, true);
    const status = this.#engine.unchecked(how)(
      this.#client,
      actorClass.layout,
      this.#oneId,
      0,
      actorClass.struct,
      0,
      1,
    );
    return status < 0 ? undefined : actorClass.read();
  }

  positions() {
    const [ids, count] = [this.#room.place, this.list.length];
    const positions = ids + 8 * this.#room.count;
    this.#engine.call("repgraph_client_sample_positions", this.#client, ids, 0, positions, 0, count);
    // A view of the engine's memory would go empty when that grows.
    this.#positions.set(new Float64Array(this.#engine.bytes.buffer, positions, 3 * count));
    return this.#positions.subarray(0, 3 * count);
  }

  /** @param {Actor} actor */
  #place(actor) {
    this.list[actor.index] = actor;
    this.#engine.view.setBigUint64(this.#room.place + 8 * actor.index, actor.id, true);
  }

  #grow() {
    if (this.#room.count > 0) this.#engine.free(this.#room.place, 32 * this.#room.count);
    const count = Math.max(64, 2 * this.#room.count);
    this.#room = { place: this.#engine.allocate(32 * count), count };
    this.#positions = new Float64Array(3 * count);
    for (const actor of this.list) this.#place(actor);
  }
}
