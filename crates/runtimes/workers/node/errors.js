"use strict";

// Describes an error in terms of the function's own files.

const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { inspect, types } = require("node:util");
const { codePath } = require("./modules.js");

const MAX_TEXT_LENGTH = 16 * 1024;
const MAX_CAUSES = 3;

const STACK_FRAME = /^\s+at /;
const FRAME_PLACE = /(?:\(|at (?:async )?)((?:file:\/\/)?\/.*):(\d+):\d+\)?$/;
/** Node.js puts this above the stack of an error in source text: the place, the line and a marker. */
const SOURCE_EXCERPT = /^((?:file:\/\/)?\/.*):(\d+)\n(.*\n.*)\n/;
const FAILED_IMPORT = /'([^']+)'.* imported from (.+)/;

/** @typedef {{ file: string, line: number }} Place */

/**
 * @param {unknown} thrown
 * @returns {string} A line such as `TypeError: boom (index.js, line 3)`, then the details.
 */
function describeError(thrown) {
  try {
    return describe(thrown, MAX_CAUSES).slice(0, MAX_TEXT_LENGTH);
  } catch {
    // The getters of a thrown value can throw in turn.
    return "Error: the function threw a value that cannot be printed";
  }
}

/**
 * @param {unknown} error
 * @param {number} causesLeft
 * @returns {string}
 */
function describe(error, causesLeft) {
  if (!(error instanceof Error || types.isNativeError(error))) {
    return `Error: the function threw ${inspect(error, { breakLength: Infinity })}`;
  }
  const frames = String(error.stack).split("\n").filter(isFunctionFrame);
  const excerpt = SOURCE_EXCERPT.exec(frames.length === 0 ? stackWithExcerpt(error) : String(error.stack));
  const places = frames.map((frame) => placeOf(FRAME_PLACE.exec(frame)));
  const place =
    placeOf(excerpt) ?? places.find((it) => !it?.file.includes("/node_modules/")) ?? places[0] ?? placeOfImport(error);

  const [summary, ...rest] = String(error.message).split("\n");
  const title = summary === "" ? error.name : `${error.name}: ${summary}`;
  const lines = [
    place ? `${title} (${shortName(place.file)}, line ${place.line})` : title,
    ...rest.filter((line) => !line.includes(__dirname)),
    ...(excerpt ? [excerpt[3]] : []),
    ...frames,
  ];
  if (error.cause instanceof Error && causesLeft > 0) lines.push(`Caused by ${describe(error.cause, causesLeft - 1)}`);
  return lines.join("\n");
}

/** @param {string} line */
function isFunctionFrame(line) {
  return STACK_FRAME.test(line) && FRAME_PLACE.test(line) && !line.includes(`${__dirname}/`);
}

/**
 * Node.js keeps the place of a syntax error in an ES module out of sight, but adds it to the stack
 * of an error that leaves a `vm` script.
 *
 * @param {Error} error
 */
function stackWithExcerpt(error) {
  if (error instanceof SyntaxError) {
    try {
      require("node:vm").runInNewContext("throw error", { error });
    } catch {
      // The same error, now with its excerpt.
    }
  }
  return String(error.stack);
}

/**
 * @param {RegExpExecArray | null} match A path or URL, and a line number.
 * @returns {Place | undefined}
 */
function placeOf(match) {
  if (match === null) return undefined;
  return { file: match[1].startsWith("file:") ? fileURLToPath(match[1]) : match[1], line: Number(match[2]) };
}

/**
 * A failed `import` names the importing file but no line.
 *
 * @param {Error} error
 * @returns {Place | undefined}
 */
function placeOfImport(error) {
  const [, missing, file] = FAILED_IMPORT.exec(error.message) ?? [];
  if (file === undefined || !fs.existsSync(file)) return undefined;
  const name = path.basename(missing);
  const namesIt = (/** @type {string} */ text) =>
    /\b(?:import|from)\b/.test(text) && text.split(/["'/]/).slice(1).includes(name);
  const line = fs.readFileSync(file, "utf8").split("\n").findIndex(namesIt) + 1;
  return line === 0 ? undefined : { file, line };
}

/** @param {string} file */
function shortName(file) {
  const code = fs.existsSync(codePath()) ? fs.realpathSync(codePath()) : codePath();
  if (file.startsWith(`${code}/`)) return file.slice(code.length + 1);
  const packages = file.lastIndexOf("/node_modules/");
  return packages === -1 ? path.basename(file) : file.slice(packages + 1);
}

module.exports = { describeError };
