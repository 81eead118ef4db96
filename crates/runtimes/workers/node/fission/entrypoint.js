"use strict";

// Which file and export an entrypoint such as `file.export` means.

const fs = require("node:fs");
const path = require("node:path");
const { exportedNames, isFile, listOf } = require("../modules.js");

/**
 * @param {string} code A folder, or the function's only file.
 * @param {string} entrypoint
 * @returns {{ file: string, name: string }} `name` is empty for the default export.
 */
function findEntrypoint(code, entrypoint) {
  const [stem, name = ""] = entrypoint.trim().split(".");
  if (isFile(code)) return { file: code, name };

  const file = findFile(code, stem) ?? findInWrapper(code, stem);
  if (file !== undefined) return { file, name };
  const problem = stem === "" ? "no JavaScript file to load" : `no file "${stem}.js" for entrypoint "${entrypoint}"`;
  throw new Error(`${problem}; the function has: ${listOf(fs.readdirSync(code).sort())}`);
}

/**
 * @param {string} folder
 * @param {string} stem
 */
function findFile(folder, stem) {
  return stem === "" ? mainFile(folder) : resolveFile(path.join(folder, stem));
}

/**
 * For a zip of the folder itself, not of what is in it.
 * @param {string} code
 * @param {string} stem
 */
function findInWrapper(code, stem) {
  const [only, ...others] = fs.readdirSync(code, { withFileTypes: true });
  return only?.isDirectory() && others.length === 0 ? findFile(path.join(code, only.name), stem) : undefined;
}

function extensions() {
  return process.env.LOAD_ESM === "false" ? [".js", ".cjs", ".mjs"] : [".js", ".mjs", ".cjs"];
}

/**
 * @param {string} stem A path that may lack its extension, or name a folder.
 * @returns {string | undefined}
 */
function resolveFile(stem) {
  const candidates = [...extensions().map((extension) => stem + extension), stem];
  return candidates.find(isFile) ?? (fs.existsSync(stem) ? packageMain(stem) : undefined);
}

/**
 * @param {string} folder
 * @returns {string | undefined}
 */
function packageMain(folder) {
  const manifest = path.join(folder, "package.json");
  // `require` names the file if its JSON is broken.
  const main = isFile(manifest) ? require(manifest)?.main : undefined;
  const stems = typeof main === "string" ? [main, `${main}/index`, "index"] : ["index"];
  for (const stem of stems) {
    const suffixes = stem === main ? ["", ...extensions()] : extensions();
    const file = suffixes.map((suffix) => path.join(folder, stem + suffix)).find(isFile);
    if (file !== undefined) return file;
  }
  return undefined;
}

/** @param {string} folder */
function mainFile(folder) {
  const declared = packageMain(folder);
  if (declared !== undefined) return declared;
  const names = fs.readdirSync(folder).sort();
  const scripts = names.filter((name) => extensions().includes(path.extname(name)));
  // A builder turns a single file into a folder that holds it, still with no extension.
  const lone = names.length === 1 && path.extname(names[0]) === "" ? names : [];
  return ["main.js", ...scripts, ...lone].map((name) => path.join(folder, name)).find(isFile);
}

/**
 * @param {any} exported A module's namespace, or its `module.exports`.
 * @param {string} name
 * @param {string} file
 * @returns {Function}
 */
function pickFunction(exported, name, file) {
  const candidates = name === "" ? [exported, exported?.default] : [exported?.[name], exported?.default?.[name]];
  const found = candidates.find((candidate) => typeof candidate === "function");
  if (found !== undefined) return found;

  const names = exportedNames(exported);
  if (typeof exported === "function") names.unshift("a default function, which needs no entrypoint");
  const wanted = name === "" ? "as its default" : `named "${name}"`;
  throw new TypeError(`${path.basename(file)} exports no function ${wanted}; it exports: ${listOf(names)}`);
}

module.exports = { findEntrypoint, pickFunction };
