"use strict";

const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["target/", "**/.venv/"] },
  js.configs.recommended,
  {
    languageOptions: { ecmaVersion: 2023, globals: globals.node },
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      eqeqeq: "error",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["crates/runtimes/workers/node/**/*.js"],
    languageOptions: { sourceType: "commonjs" },
    rules: { "max-len": ["error", 120], strict: "error" },
  },
  {
    files: ["crates/console/**"],
    languageOptions: { globals: globals.browser },
  },
];
