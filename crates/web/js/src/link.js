// One WebTransport session of datagrams, for a game loop that polls. The Rust crate uses this file too.

/** What may wait for a frame, and what may wait to be sent. Any more are lost, and the engine repairs that. */
const MAX_ARRIVALS = 1024;
const MAX_UNSENT = 64;
/** With no frame for this long, the tab is taken to be hidden. */
const STALL_MS = 50;

export class Link {
  /** The most bytes in a datagram, or zero while the session is not open. */
  datagramSize = 0;
  /** Why the session ended, once it has. @type {string | undefined} */
  ending;
  /** When the datagram that was last taken had come. */
  takenAt = 0;

  #started = performance.now();
  /** @type {{ bytes: Uint8Array, at: number }[]} */
  #arrivals = [];
  /** The session opens with the first frame, since a server would time out a game that is still loading. */
  #open;
  /** @type {WebTransport | undefined} */
  #transport;
  /** @type {WritableStreamDefaultWriter | undefined} */
  #writer;
  #wake = () => {};
  #leave = () => this.close();

  /** @param {string} server @param {readonly string[]} fingerprints @param {number} timeoutMs */
  constructor(server, fingerprints, timeoutMs) {
    if (typeof WebTransport === "undefined") {
      const cause =
        globalThis.isSecureContext === false
          ? "WebTransport needs a page that is served over https, or from localhost"
          : "this browser has no WebTransport";
      throw new DOMException(cause, "NotSupportedError");
    }
    const [url, serverCertificateHashes] = [urlOf(server), fingerprints.map(hashOf)];
    const options = fingerprints.length > 0 ? { serverCertificateHashes } : {};
    this.#open = () => this.#watch(new WebTransport(url, options), server, fingerprints, timeoutMs);
  }

  /**
   * @param {WebTransport} transport @param {string} server
   * @param {readonly string[]} fingerprints @param {number} timeoutMs
   */
  #watch(transport, server, fingerprints, timeoutMs) {
    this.#transport = transport;
    const late = `no answer from ${server} in ${timeoutMs / 1000} s (check that it runs, and that UDP gets through)`;
    const timer = setTimeout(() => this.#end(late), timeoutMs);
    // A browser keeps the cause from the page, so that pages cannot probe networks.
    const unopened =
      `cannot connect to ${server}: it is not running or is full, UDP does not get through, ` +
      `its certificate is not ${fingerprints.length > 0 ? "the expected one" : "trusted"}, ` +
      `or it does not allow pages from ${location.origin}` +
      (server.includes("localhost") ? ". A browser may take localhost for IPv6: try 127.0.0.1" : "");
    transport.ready.then(
      () => (clearTimeout(timer), this.#read(transport)),
      () => clearTimeout(timer),
    );
    transport.closed.then(
      ({ reason }) => this.#end(reason || "the server closed the connection"),
      () => this.#end(this.#writer ? `the connection to ${server} was lost` : unopened),
    );
    addEventListener("pagehide", this.#leave);
  }

  /** Milliseconds since it was made. */
  now() {
    return performance.now() - this.#started;
  }

  /** The oldest datagram that has come. */
  take() {
    if (!this.#transport && this.ending === undefined) this.#open();
    const arrival = this.#arrivals.shift();
    this.takenAt = arrival?.at ?? this.takenAt;
    return arrival?.bytes;
  }

  /** @param {Uint8Array} datagram It is copied. */
  send(datagram) {
    if ((this.#writer?.desiredSize ?? 0) > 0) this.#writer?.write(datagram.slice()).catch(() => {});
  }

  close() {
    this.#end("the client left");
  }

  /** Calls `frame` until it returns false or throws, in a hidden tab too. @param {() => boolean} frame */
  run(frame) {
    let [isRunning, last] = [true, this.now()];
    const step = () => {
      [isRunning, last] = [false, this.now()];
      try {
        isRunning = frame();
      } finally {
        if (!isRunning) {
          clearInterval(timer);
          this.#wake = () => {};
          this.close();
        }
      }
    };
    const animate = () => {
      if (isRunning) step();
      if (isRunning) requestAnimationFrame(animate);
    };
    // A hidden tab's timers slow to one a minute, but its datagrams still come. The timer is for a silent server.
    this.#wake = () => void (isRunning && this.now() - last > STALL_MS && step());
    const timer = setInterval(this.#wake, 2 * STALL_MS);
    globalThis.requestAnimationFrame?.(animate);
  }

  /** @param {WebTransport} transport */
  async #read({ datagrams }) {
    [datagrams.incomingHighWaterMark, datagrams.outgoingHighWaterMark] = [MAX_ARRIVALS, MAX_UNSENT];
    const newer = /** @type {{ createWritable?: () => WritableStream }} */ (datagrams);
    this.#writer = (newer.createWritable?.() ?? datagrams.writable).getWriter();
    this.datagramSize = datagrams.maxDatagramSize;
    // The session's end is told by `closed`, with its reason.
    const reader = datagrams.readable.getReader();
    for (let next; (next = await reader.read().catch(() => undefined)) && !next.done;) {
      if (this.#arrivals.push({ bytes: next.value, at: this.now() }) > MAX_ARRIVALS) this.#arrivals.shift();
      this.#wake();
    }
  }

  /** @param {string} why */
  #end(why) {
    if (this.ending !== undefined) return;
    [this.ending, this.datagramSize] = [why, 0];
    removeEventListener("pagehide", this.#leave);
    try {
      this.#transport?.close();
    } catch {
      // One that is still opening may refuse to, and is then dropped with the page.
    }
  }
}

/** @param {string} server */
function urlOf(server) {
  const url = /^https:\/\//i.test(server) ? server : `https://${server}`;
  if (typeof server !== "string" || url.split("://").length > 2 || !URL.canParse(url)) {
    throw new TypeError(`${JSON.stringify(server)} is not a server: expected a host and a port, as HOST:PORT`);
  }
  return url;
}

/** @param {string} fingerprint */
function hashOf(fingerprint) {
  const digits = String(fingerprint).trim().replaceAll(":", "");
  if (!/^[0-9a-f]{64}$/i.test(digits)) {
    throw new TypeError(`${JSON.stringify(fingerprint)} is not a fingerprint: expected 64 hexadecimal digits`);
  }
  return { algorithm: "sha-256", value: Uint8Array.from(digits.match(/../g) ?? [], (pair) => parseInt(pair, 16)) };
}
