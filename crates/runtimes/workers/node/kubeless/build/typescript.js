"use strict";

// Bundles `<module>.ts`, and the function's own files that it imports, into `<module>.js`.

const fs = require("node:fs");
const path = require("node:path");
const { library } = require("../../libraries.js");
const { readManifest } = require("./manifest.js");

/** The worker's minimum, since a cluster may build in one image and run in another. */
const TARGET = "node18";

/**
 * The part of esbuild's messages that is shown.
 *
 * @typedef {{ text: string, location: { file: string, line: number, column: number } | null }} Message
 */

/** @param {string} name As in the handler, such as `src/api/user`. */
function bundleHandler(name) {
  // A build starts inside the source's only folder, if that holds all of it.
  const stems = [name, name.slice(name.indexOf("/") + 1)];
  const stem = stems.find((it) => fs.existsSync(`${it}.js`) || fs.existsSync(`${it}.ts`));
  if (stem === undefined || fs.existsSync(`${stem}.js`)) return;

  try {
    const { warnings } = library("esbuild").buildSync({
      entryPoints: [`./${stem}.ts`],
      outfile: `./${stem}.js`,
      bundle: true,
      packages: "external",
      platform: "node",
      target: TARGET,
      format: isInModulePackage(stem) ? "esm" : "cjs",
      keepNames: true,
      sourcemap: "linked",
      sourcesContent: false,
      logLevel: "silent",
    });
    for (const warning of warnings) console.log(describe("warning", warning));
  } catch (error) {
    const { errors } = /** @type {{ errors?: Message[] }} */ (error);
    throw errors ? new Error(errors.map((it) => describe("error", it)).join("\n"), { cause: error }) : error;
  }
  console.log(`bundled ${stem}.ts into ${stem}.js`);
}

/**
 * Node.js goes by the nearest `package.json`.
 *
 * @param {string} file Relative to the working folder.
 * @returns {boolean}
 */
function isInModulePackage(file) {
  const folder = path.dirname(file);
  const manifest = readManifest(path.join(folder, "package.json"));
  return manifest === undefined ? folder !== file && isInModulePackage(folder) : manifest.type === "module";
}

/**
 * @param {string} kind
 * @param {Message} message
 */
function describe(kind, { text, location }) {
  return `${location ? `${location.file}:${location.line}:${location.column + 1}: ` : ""}${kind}: ${text}`;
}

module.exports = { bundleHandler };
