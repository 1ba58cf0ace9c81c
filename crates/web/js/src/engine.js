// The engine in wasm, and its memory. Its functions are the client's half of the C API.

/** @typedef {Record<string, (...words: (number | bigint)[]) => number>} Exports */

export const EMPTY = 1;

const [encoder, decoder] = [new TextEncoder(), new TextDecoder("utf-8", { ignoreBOM: true })];
/** @type {WebAssembly.Module | undefined} */
let compiled;

/** @param {string | URL} url */
async function compile(url) {
  const response = await fetch(url).catch(() => undefined);
  const bytes = response?.ok ? await response.arrayBuffer() : undefined;
  // A development server answers for a missing file with its index page.
  if (!bytes || !WebAssembly.validate(bytes)) {
    throw new Error(`the engine is not at ${url}: serve the package's repgraph.wasm, and give its address as "wasm"`);
  }
  return WebAssembly.compile(bytes);
}

/** Each client has its own, so that its memory goes when it does. */
export class Engine {
  #exports;
  #memory;
  #view;
  #bytes;
  /** The blocks that the call under way was lent, as places and sizes. @type {[number, number][]} */
  #lent = [];

  /** Bundlers know this form of address, and copy the file. @param {string | URL} [url] */
  static async start(url = new URL("../repgraph.wasm", import.meta.url)) {
    return new Engine(await WebAssembly.instantiate((compiled ??= await compile(url))));
  }

  /** @param {WebAssembly.Instance} instance */
  constructor({ exports }) {
    this.#exports = /** @type {Exports} */ (exports);
    this.#memory = /** @type {WebAssembly.Memory} */ (exports.memory);
    this.#view = new DataView(this.#memory.buffer);
    this.#bytes = new Uint8Array(this.#memory.buffer);
  }

  /** Growing the memory empties the old views, so none may be kept across a call. */
  get bytes() {
    if (this.#bytes.length === 0) {
      [this.#view, this.#bytes] = [new DataView(this.#memory.buffer), new Uint8Array(this.#memory.buffer)];
    }
    return this.#bytes;
  }

  get view() {
    return this.bytes && this.#view;
  }

  /** One of the C API's functions, which gives its status. @param {string} name */
  unchecked(name) {
    const found = this.#exports[name];
    if (!found) throw new Error(`the engine has no ${name}`);
    return found;
  }

  /**
   * Calls a function, frees what was lent, and throws if it failed.
   * @param {string} name @param {(number | bigint)[]} words
   */
  call(name, ...words) {
    const status = this.unchecked(name)(...words);
    this.release();
    if (status >= 0) return status;
    const start = this.unchecked("repgraph_error")() >>> 0;
    throw new Error(this.text(start, this.bytes.indexOf(0, start) - start));
  }

  /** Zeros, to keep. @param {number} size */
  allocate(size) {
    return this.unchecked("repgraph_allocate")(size) >>> 0;
  }

  /** @param {number} place @param {number} size */
  free(place, size) {
    this.unchecked("repgraph_deallocate")(place, size);
  }

  /** Zeros, until the next call ends. @param {number} size */
  lend(size) {
    const place = this.allocate(size);
    this.#lent.push([place, size]);
    return place;
  }

  release() {
    for (let block; (block = this.#lent.pop());) this.free(...block);
  }

  /**
   * Lends a copy, with a zero after it.
   * @param {string | Uint8Array} data @returns {[place: number, length: number]}
   */
  lendCopy(data) {
    const bytes = typeof data === "string" ? encoder.encode(data) : data;
    const place = this.lend(bytes.length + 1);
    this.bytes.set(bytes, place);
    return [place, bytes.length];
  }

  /** @param {string} text */
  lendText(text) {
    return this.lendCopy(text)[0];
  }

  /** @param {number} place @returns {[place: number, length: number]} */
  slice(place) {
    return [this.view.getUint32(place, true), this.view.getUint32(place + 4, true)];
  }

  /** @param {number} place @param {[number, number]} slice */
  setSlice(place, [data, length]) {
    this.view.setUint32(place, data, true);
    this.view.setUint32(place + 4, length, true);
  }

  /** @param {number} place @param {number} length */
  text(place, length) {
    return decoder.decode(this.bytes.subarray(place, place + length));
  }

  /** A struct to keep, which begins with its size. @param {number} size */
  struct(size) {
    const place = this.allocate(size);
    this.view.setUint32(place, size, true);
    return place;
  }
}
