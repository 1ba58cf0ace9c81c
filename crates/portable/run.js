// Cargo's runner for wasm32: node run.js MODULE

import { readFileSync } from "node:fs";

const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2] ?? ""), {
  host: {
    /** @param {number} text @param {number} length */
    print_line: (text, length) => console.log(Buffer.from(memory.buffer, text >>> 0, length).toString()),
  },
});
const memory = /** @type {WebAssembly.Memory} */ (instance.exports.memory);
const main = /** @type {(count: number, words: number) => number} */ (instance.exports.main);
process.exitCode = main(0, 0);
