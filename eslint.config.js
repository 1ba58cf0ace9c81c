import js from "@eslint/js";
import globals from "globals";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "write", "writeln"];

export default [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "max-len": ["error", { code: 120 }],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["**/page/**"],
    rules: {
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property, message: "Set text instead." }))],
    },
  },
  { files: ["**/page/**", "crates/web/js/src/**"], languageOptions: { globals: globals.browser } },
  // The tests also have functions that they send to the browser.
  {
    files: ["crates/*/browser/**", "**/tests/**"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
  { files: ["crates/portable/run.js", "crates/web/js/build.js"], languageOptions: { globals: globals.node } },
];
