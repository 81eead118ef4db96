"use strict";

// The function's files: runs one, whether it is CommonJS or an ES module, and tells what they hold.

const fs = require("node:fs");

const MAX_NAMES_LISTED = 20;
const NEEDS_IMPORT = new Set(["ERR_REQUIRE_ESM", "ERR_REQUIRE_ASYNC_MODULE"]);
const MODULE_SYNTAX = /import statement outside|token 'export'|'import\.meta' outside|await is only valid/;

/** The file or folder that holds the function. Errors name files relative to it. */
let codePath = "";

/**
 * @param {string} code
 * @param {string} file
 * @returns {Promise<{ exported: any }>} Wrapped, since a module may export a `then`.
 */
async function loadModule(code, file) {
  codePath = code;
  try {
    // Several times faster than `import()`, and recent versions of Node.js take most ES modules too.
    return { exported: require(file) };
  } catch (error) {
    if (error instanceof SyntaxError && file === code && fs.readFileSync(file).includes(0)) {
      const problem = "the code is a binary or UTF-16 file; it must be JavaScript in UTF-8, or a zip";
      throw new Error(problem, { cause: error });
    }
    const detectsSyntax = process.features.require_module === true;
    const needsImport = NEEDS_IMPORT.has(/** @type {any} */ (error)?.code);
    if (!needsImport && (detectsSyntax || !isModuleSyntaxError(error))) throw error;
    if (!detectsSyntax) addSyntaxDetection();
  }
  // By its full path, so that Node.js loads it: code compiled by `main.js` cannot use `import()`.
  return require(`${__dirname}/import.js`).importFile(file);
}

/** @param {unknown} error From compiling source as CommonJS. */
function isModuleSyntaxError(error) {
  return error instanceof SyntaxError && MODULE_SYNTAX.test(error.message);
}

/** Hooks need Node.js 18.19. Before that, only `.mjs` or `"type": "module"` makes an ES module. */
function addSyntaxDetection() {
  const hooks = require("node:url").pathToFileURL(`${__dirname}/module-hooks.mjs`);
  require("node:module").register?.(hooks.href);
}

/** @param {string} file */
function isFile(file) {
  try {
    return fs.statSync(file, { throwIfNoEntry: false })?.isFile() === true;
  } catch {
    // Part of the path is itself a file.
    return false;
  }
}

/** @param {any} exported A module's namespace, or its `module.exports`. */
function exportedNames(exported) {
  return Object.keys(exported ?? {}).filter((key) => key !== "__esModule");
}

/** @param {string[]} names */
function listOf(names) {
  if (names.length === 0) return "nothing";
  return names.slice(0, MAX_NAMES_LISTED).join(", ") + (names.length > MAX_NAMES_LISTED ? ", ..." : "");
}

module.exports = { codePath: () => codePath, exportedNames, isFile, isModuleSyntaxError, listOf, loadModule };
