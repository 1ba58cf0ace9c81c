// Builds the engine into repgraph.wasm. `npm pack` runs it.

import { execFileSync } from "node:child_process";
import { copyFileSync } from "node:fs";
import { join, resolve } from "node:path";

const TARGET = "wasm32-unknown-unknown";
const root = resolve(import.meta.dirname, "../../..");
const built = resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "cross");

const flags = ["--locked", "--package", "repgraph-c", "--crate-type", "cdylib", "--profile", "web"];
const cargo = [
  "cargo",
  "rustc",
  ...flags,
  "--target",
  TARGET,
  "--target-dir",
  built,
  "--",
  "-Cstrip=symbols",
  "-Clink-arg=--compress-relocations",
];
const [program = "", ...words] = process.platform === "win32" ? cargo : ["scripts/with-target", TARGET, ...cargo];
// npm prints the package's name on stdout, so nothing else may.
execFileSync(program, words, { cwd: root, stdio: ["ignore", process.stderr, "inherit"] });

copyFileSync(join(built, TARGET, "web/repgraph_c.wasm"), join(import.meta.dirname, "repgraph.wasm"));
for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) {
  copyFileSync(join(root, licence), join(import.meta.dirname, licence));
}
