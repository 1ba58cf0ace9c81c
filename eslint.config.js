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
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property, message: "Set text instead." }))],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { files: ["crates/inspect/page/**"], languageOptions: { globals: globals.browser } },
  // The tests also have functions that they send to the browser.
  { files: ["crates/inspect/browser/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
