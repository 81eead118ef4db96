"use strict";

// Loads the function that a handler such as `src/api/user.get` means.

const fs = require("node:fs");
const path = require("node:path");
const { exportedNames, isFile, listOf, loadModule } = require("../modules.js");

const EXTENSIONS = [".js", ".cjs", ".mjs"];

/**
 * @param {string} code A folder.
 * @param {string} handler
 * @returns {Promise<Function>}
 */
async function loadHandler(code, handler) {
  const dot = handler.lastIndexOf(".");
  if (dot < 1) throw new Error(`the handler "${handler}" is not of the form module.function`);
  const [stem, name] = [path.join(code, handler.slice(0, dot)), handler.slice(dot + 1)];
  const file = EXTENSIONS.map((extension) => stem + extension).find(isFile);
  if (file === undefined) {
    throw new Error(`no file "${handler.slice(0, dot)}.js" for the handler "${handler}"; ${whatIsNear(code, stem)}`);
  }
  // Only then, since Node.js goes on to read the map of every module that has one.
  if (fs.existsSync(`${file}.map`)) process.setSourceMapsEnabled(true);

  const { exported } = await loadModule(code, file);
  const isOwn = (/** @type {unknown} */ it) => typeof it === "function" && it !== Reflect.get(Object.prototype, name);
  const found = [exported, exported?.[name], exported?.default?.[name]].find(isOwn);
  if (found !== undefined) return found;
  const problem = `${path.relative(code, file)} exports no function named "${name}"`;
  throw new TypeError(`${problem}; it exports: ${listOf(exportedNames(exported))}`);
}

/**
 * Lists the deepest folder that exists on the way to `stem`.
 *
 * @param {string} code
 * @param {string} stem
 */
function whatIsNear(code, stem) {
  let folder = path.dirname(stem);
  while (!fs.existsSync(`${folder}/`)) folder = path.dirname(folder);
  return `${path.relative(code, folder) || "the function"} has: ${listOf(fs.readdirSync(folder).sort())}`;
}

module.exports = { loadHandler };
