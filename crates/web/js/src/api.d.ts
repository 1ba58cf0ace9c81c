/** A game's types by name. `repgraph schema types --lang ts` writes one from its manifest. */
export interface Schema {
  classes: object;
  /** Calls to the server. */
  serverCalls: object;
  /** Client calls and multicasts. */
  clientCalls: object;
  messages: object;
  input: unknown;
}

/** For a game with no declarations. */
export interface Untyped extends Schema {
  classes: Record<string, Record<string, any>>;
  serverCalls: Record<string, any>;
  clientCalls: Record<string, any>;
  messages: Record<string, any>;
  input: any;
}

export interface Options {
  /** The schema's manifest, as its text or as parsed JSON. */
  manifest: string | object;
  /** A host and a port, such as `play.example.com:4433`. */
  server: string;
  /** The server's browser fingerprints. With none, its certificate must be one that the browser trusts. */
  fingerprints?: readonly string[];
  /** What the server's game accepts or refuses it by. */
  login?: string | Uint8Array;
  /** How long a silent server is waited for, and a third of how long connecting may take. 10,000 by default. */
  timeoutMs?: number;
  /** The most times a second that it sends. By default, on every frame that has something. */
  sendRate?: number;
  /** Where `repgraph.wasm` is served, for a bundler that does not copy it, such as esbuild. */
  wasm?: string | URL;
}

/**
 * Makes a client, which connects with its first frame. It fails for a bad option, and with a `NotSupportedError` where there is no WebTransport.
 * If the server cannot be reached, a `disconnected` event says so.
 */
export function connect<S extends Schema = Untyped>(options: Options): Promise<Client<S>>;

export interface Client<S extends Schema = Untyped> {
  readonly state: "connecting" | "connected" | "disconnected";
  /** Whether it has every actor that is relevant to it. */
  readonly isCaughtUp: boolean;
  readonly rttMs: number;
  /** The server tick, with its fraction, that samples are taken at. */
  readonly viewTick: number;
  /** The tick that an input is due for. On each frame, send inputs until this is null. */
  readonly nextInputTick: number | null;
  /** The actors that it holds, as of the last event that was taken. A removal moves the last into the gap. */
  readonly actors: readonly Actor<S>[];

  /** The target of a reference, if it is held. */
  actor(id: bigint | null): Actor<S> | undefined;
  /**
   * Where to draw each of `actors`: x, y and z, from three times its `index`, or NaN if it is nowhere.
   * The next call writes over it.
   */
  positions(): Float64Array;

  /**
   * Calls `frame` between a `receive` and a `transmit`, until the connection has ended. A hidden tab has no frames, so
   * there it runs as datagrams come, and the connection lives on. If `frame` throws, the client leaves.
   */
  run(frame: () => void): void;
  /** Begins a frame of the game's own loop: takes in what has come, and moves the clocks on. */
  receive(): void;
  /** What has happened, in order. In the game's own loop, take them all on every frame. */
  events(): Generator<ClientEvent<S>, void>;
  /** Ends a frame of the game's own loop: sends acks, calls and inputs. */
  transmit(): void;

  /** Makes a server call on an actor that this client owns. The server drops one on any other. */
  call<N extends keyof S["serverCalls"]>(actor: Actor<S>, name: N, ...value: Argument<S["serverCalls"][N]>): void;
  send<N extends keyof S["messages"]>(name: N, ...value: Argument<S["messages"][N]>): void;
  /** Sends the input that is due, and gives it back rounded as the server will get it. */
  sendInput(value: S["input"]): S["input"];
  /** It gets only the actors of the streaming levels that are loaded. */
  setLevelLoaded(level: number, isLoaded: boolean): void;
  /** The server first gets the reliable calls that were made, so keep the frames going. */
  disconnect(reason?: string): void;
}

/** A call with no fields needs no value. */
type Argument<V> = {} extends V ? [value?: V] : [value: V];

/** An actor of any class. Comparing its `className` narrows it to one. */
export type Actor<S extends Schema = Untyped> = {
  [N in keyof S["classes"]]: ActorOf<N, S["classes"][N]>;
}[keyof S["classes"]];

export interface ActorOf<Name, State> {
  readonly className: Name;
  readonly id: bigint;
  /** Its place in the client's `actors`, or -1 once it has left. */
  readonly index: number;
  /** Its newest properties, or its last once it has left. A change makes a new object. */
  readonly state: Readonly<State>;
  /** Its properties for drawing: between two states, a little in the past. */
  sample(): Readonly<State>;
  readonly isHeld: boolean;
  /** Whether this client may call on it. */
  readonly isOwned: boolean;
  /** Whether it is this client's pawn. */
  readonly isPossessed: boolean;
  readonly owner: bigint | null;
  /** What it is attached to or depends on. */
  readonly parent: bigint | null;
}

export interface Change<S extends Schema = Untyped> {
  readonly type: "changed";
  readonly actor: Actor<S>;
  readonly tick: number;
  /** Whether this property changed. It is false for one of another class. */
  has(property: { [N in keyof S["classes"]]: keyof S["classes"][N] }[keyof S["classes"]]): boolean;
  /** The actor's state, with what changed as it was before. It can be read only until the next event. */
  old<N extends keyof S["classes"] = keyof S["classes"]>(): Readonly<S["classes"][N]>;
}

export type DisconnectReason =
  "timedOut" | "refused" | "byServer" | "byClient" | "mismatch" | "limit" | "protocol" | "transport";

type Named<Calls> = { [N in keyof Calls]: { name: N; value: Calls[N] } }[keyof Calls];
type About<S extends Schema, Type> = { type: Type; actor: Actor<S>; tick: number };

export type ClientEvent<S extends Schema = Untyped> =
  | { type: "connected" | "matchStarted" | "worldReset" }
  | { type: "disconnected"; reason: DisconnectReason; message: string }
  | About<S, "spawned" | "beginPlay" | "ownerChanged" | "parentChanged">
  | Change<S>
  | (About<S, "resolved" | "unresolved"> & { target: bigint })
  | (About<S, "removed"> & { reason: "notRelevant" | "destroyed" | "levelUnloaded" | "tornOff" })
  | (About<S, "call"> & Named<S["clientCalls"]>)
  | ({ type: "message"; tick: number } & Named<S["messages"]>);
