"use strict";

// Usage: node main.js LIBRARIES [--kubeless] [--warm]. docs/worker-protocol.md is the contract with hearth.
//
// The worker's own files are ordinary CommonJS, but are loaded here: Node.js's resolver would double
// the time they take, and show them to the function in `require.cache`.

const { readFileSync } = require("node:fs");
const { compileFunction } = require("node:vm");

/** @type {Map<string, { exports: unknown }>} */
const ownModules = new Map();

/** @param {string} folder */
function requireFrom(folder) {
  const load = (/** @type {string} */ name) => {
    if (name.startsWith("./")) return loadOwn(folder + name.slice(1));
    if (name.startsWith("../")) return loadOwn(parentOf(folder) + name.slice(2));
    return require(name);
  };
  return Object.assign(load, { cache: require.cache });
}

/** @param {string} filename */
function loadOwn(filename) {
  let own = ownModules.get(filename);
  if (own === undefined) {
    own = { exports: {} };
    ownModules.set(filename, own);
    const folder = parentOf(filename);
    const run = compileFunction(readFileSync(filename, "utf8"), ["require", "module", "__dirname"], { filename });
    run(requireFrom(folder), own, folder);
  }
  return own.exports;
}

/** @param {string} path */
function parentOf(path) {
  return path.slice(0, path.lastIndexOf("/"));
}

loadOwn(`${__dirname}/start.js`);
