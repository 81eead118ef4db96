"use strict";

// The pinned packages. Each is slow to load, so callers ask for one only when they need it.

const path = require("node:path");

let folder = "";

/** @param {string} libraries The folder that holds `node_modules`. */
function locateLibraries(libraries) {
  folder = path.resolve(libraries, "node_modules");
}

/**
 * @param {string} name
 * @returns {any}
 */
function library(name) {
  return require(`${folder}/${name}`);
}

module.exports = { library, locateLibraries };
