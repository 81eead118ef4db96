"use strict";

const { pathToFileURL } = require("node:url");

/** @param {string} file */
async function importFile(file) {
  return { exported: await import(pathToFileURL(file).href) };
}

module.exports = { importFile };
