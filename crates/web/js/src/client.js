// The package's entry. api.d.ts has its types, and says what each part does.

import { Actors } from "./actors.js";
import { EMPTY, Engine } from "./engine.js";
import { Events } from "./events.js";
import { Link } from "./link.js";
import { Schema } from "./manifest.js";

/** @import * as api from "./api.js" */
/** @import { Codec } from "./values.js" */

/** Where the fields of `RepgraphClientConfig` and `RepgraphClientInfo` lie on wasm32. */
const CONFIG = { size: 40, timeout: 4, nonce: 8, login: 16, sendRate: 24 };
const INFO = { size: 40, isConnected: 4, hasEnded: 5, isFinished: 6, isCaughtUp: 7, due: 16, view: 24, rtt: 32 };
const LARGEST_SENT = 1200;
const LARGEST_RECEIVED = 16384;

/** @param {number} milliseconds */
const nanoseconds = (milliseconds) => BigInt(Math.round(milliseconds * 1e6));

/** @type {typeof api.connect} */
export async function connect(options) {
  return /** @type {api.Client<any>} */ (new Client(await Engine.start(options.wasm), options));
}

/** @implements {api.Client<any>} */
class Client {
  #engine;
  #schema;
  #client;
  #link;
  #actors;
  #events;
  #infoPlace;
  #datagram;

  /** @param {Engine} engine @param {api.Options} options */
  constructor(engine, { manifest, server, fingerprints = [], login = "", timeoutMs = 10_000, sendRate = 0 }) {
    if (!(timeoutMs >= 501 && timeoutMs <= 3_600_000)) throw new RangeError("timeoutMs must be from 501 to 3,600,000");
    if (sendRate !== 0 && !(sendRate >= 2 && sendRate <= 1000))
      throw new RangeError("sendRate must be from 2 to 1,000");
    if (!manifest || (typeof manifest === "string" && !manifest.includes("{"))) {
      throw new TypeError("manifest must be a manifest's text or its parsed JSON, and not its address");
    }
    if (!Array.isArray(fingerprints)) throw new TypeError("fingerprints must be an array");
    if (typeof login !== "string" && !(login instanceof Uint8Array)) {
      throw new TypeError("login must be a string or a Uint8Array");
    }
    this.#engine = engine;
    this.#schema = new Schema(engine, manifest);
    this.#infoPlace = engine.struct(INFO.size);
    this.#datagram = engine.allocate(LARGEST_RECEIVED);

    const config = engine.struct(CONFIG.size);
    engine.setSlice(config + CONFIG.login, engine.lendCopy(login));
    engine.view.setUint32(config + CONFIG.timeout, timeoutMs, true);
    engine.view.setFloat32(config + CONFIG.sendRate, sendRate, true);
    engine.bytes.set(crypto.getRandomValues(new Uint8Array(8)), config + CONFIG.nonce);
    engine.call("repgraph_client_new", this.#schema.handle, config, this.#datagram);
    this.#client = engine.view.getBigUint64(this.#datagram, true);
    this.#actors = new Actors(engine, this.#client);
    this.#events = new Events(engine, this.#client, this.#schema, this.#actors);
    this.#link = new Link(server, fingerprints, 3 * timeoutMs);
  }

  get state() {
    if (this.#flag(INFO.hasEnded)) return "disconnected";
    return this.#flag(INFO.isConnected) ? "connected" : "connecting";
  }

  get isCaughtUp() {
    return this.#flag(INFO.isCaughtUp);
  }

  get rttMs() {
    return this.#info().getFloat64(this.#infoPlace + INFO.rtt, true);
  }

  get viewTick() {
    return this.#info().getFloat64(this.#infoPlace + INFO.view, true);
  }

  get nextInputTick() {
    return Number(this.#info().getBigUint64(this.#infoPlace + INFO.due, true)) || null;
  }

  get actors() {
    return this.#actors.list;
  }

  /** @param {bigint | null} id */
  actor(id) {
    return id === null ? undefined : this.#actors.byId.get(id);
  }

  positions() {
    return this.#actors.positions();
  }

  /** @param {() => void} frame */
  run(frame) {
    this.#link.run(() => {
      const wasFinished = this.#flag(INFO.isFinished);
      this.receive();
      try {
        frame();
      } catch (error) {
        this.#engine.call("repgraph_client_abort", this.#client, this.#engine.lendText("the game's frame threw"));
        throw error;
      }
      // What the game left unpolled would pile up, and `actors` would not follow it.
      while (this.#events.poll());
      this.transmit();
      return !wasFinished;
    });
  }

  receive() {
    const [engine, link] = [this.#engine, this.#link];
    for (let datagram; (datagram = link.take());) {
      if (datagram.length > LARGEST_RECEIVED) continue;
      engine.bytes.set(datagram, this.#datagram);
      const at = nanoseconds(link.takenAt);
      engine.call("repgraph_client_handle_datagram", this.#client, this.#datagram, datagram.length, at);
    }
    if (link.ending !== undefined) engine.call("repgraph_client_abort", this.#client, engine.lendText(link.ending));
    engine.call("repgraph_client_receive", this.#client, nanoseconds(link.now()));
  }

  /** @returns {Generator<any, void>} */
  *events() {
    for (let event; (event = this.#events.poll());) yield event;
  }

  transmit() {
    const [engine, link] = [this.#engine, this.#link];
    // The engine's timeout starts with its first poll, so that waits for the session.
    if (link.datagramSize > 0) {
      engine.call("repgraph_client_set_datagram_size", this.#client, Math.min(link.datagramSize, LARGEST_SENT));
      const now = nanoseconds(link.now());
      while (engine.call("repgraph_client_poll_datagram", this.#client, now, this.#datagram) !== EMPTY) {
        const [place, length] = engine.slice(this.#datagram);
        link.send(engine.bytes.subarray(place, place + length));
      }
    }
    if (this.#flag(INFO.isFinished)) link.close();
  }

  /** @param {{ id: bigint }} actor @param {any} name @param {unknown[]} value */
  call(actor, name, ...[value]) {
    if (typeof actor?.id !== "bigint") throw new TypeError("a call's first argument must be an actor");
    const call = this.#schema.call(name);
    this.#engine.call("repgraph_client_call", this.#client, actor.id, call.index, this.#lend(call, value), call.size);
  }

  /** @param {any} name @param {unknown[]} value */
  send(name, ...[value]) {
    const call = this.#schema.call(name);
    this.#engine.call("repgraph_client_send", this.#client, call.index, this.#lend(call, value), call.size);
  }

  /** @param {unknown} value */
  sendInput(value) {
    const input = this.#schema.calls.find((call) => call.isInput);
    if (!input) throw new TypeError("the schema has no input");
    if (!this.nextInputTick) throw new Error("no input is due: check nextInputTick first");
    // The engine rounds it in place, so it must outlast the call.
    const place = this.#engine.allocate(input.size);
    try {
      input.write(this.#engine, place, value, input.name);
      this.#engine.call("repgraph_client_send_input", this.#client, place, input.size);
      return input.read(this.#engine, place);
    } finally {
      this.#engine.free(place, input.size);
    }
  }

  /** @param {number} level @param {boolean} isLoaded */
  setLevelLoaded(level, isLoaded) {
    if (level !== level >>> 0) throw new TypeError("a level must be a whole number that fits a u32");
    this.#engine.call("repgraph_client_set_level_loaded", this.#client, level, isLoaded ? 1 : 0);
  }

  disconnect(reason = "the client left") {
    this.#engine.call("repgraph_client_disconnect", this.#client, this.#engine.lendText(String(reason)));
  }

  /** @param {Codec & { name: string }} call @param {unknown} value */
  #lend({ name, size, write }, value) {
    const place = this.#engine.lend(size);
    write(this.#engine, place, value, name);
    return place;
  }

  #info() {
    this.#engine.call("repgraph_client_info", this.#client, this.#infoPlace);
    return this.#engine.view;
  }

  /** @param {number} offset */
  #flag(offset) {
    return this.#info().getUint8(this.#infoPlace + offset) === 1;
  }
}
