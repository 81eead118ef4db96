"use strict";

const fs = require("node:fs");

/**
 * @param {string} file A `package.json`.
 * @returns {Record<string, any> | undefined} Nothing if there is no such file.
 */
function readManifest(file) {
  if (!fs.existsSync(file)) return undefined;
  try {
    // Trimming also removes a byte order mark, which npm allows.
    const manifest = JSON.parse(fs.readFileSync(file, "utf8").trim());
    if (manifest?.constructor === Object) return manifest;
    throw new Error("it holds no object");
  } catch (error) {
    throw new Error(`${file} is not valid: ${/** @type {Error} */ (error).message}`, { cause: error });
  }
}

module.exports = { readManifest };
