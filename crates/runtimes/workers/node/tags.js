"use strict";

// Knows which request the running code works for, so that what it prints can carry that request's id.

const { AsyncLocalStorage } = require("node:async_hooks");
const { writeSync } = require("node:fs");

/** @import { Exchange } from "./exchange.js" */
/** @typedef {NodeJS.WriteStream & { fd: number }} Output */

/** A pipe takes 4,096 bytes whole or not at all, and a UTF-16 unit makes at most three. */
const ATOMIC_LENGTH = 1365;
const NO_REQUEST = "\x1fhearth:\x1e";

/** @type {AsyncLocalStorage<Exchange>} */
const causes = new AsyncLocalStorage();
let idHeader = "";
/** @type {Exchange | null} The request that `runFor` is running code for. */
let attended = null;
/** @type {Exchange | null} The request that ended last, for as long as no other is open. */
let latest = null;

/** @param {string} convention */
function useConvention(convention) {
  idHeader = convention === "fission" ? "x-fission-request-id" : "x-request-id";
}

/**
 * Runs `work`, and all that it leads to, for a request.
 *
 * @param {Exchange} exchange
 * @param {(exchange: Exchange) => void} work
 */
function runFor(exchange, work) {
  const outer = attended;
  attended = exchange;
  if (!exchange.hasEnded) latest = null;
  try {
    causes.run(exchange, work, exchange);
  } finally {
    attended = outer;
  }
}

/**
 * @param {Exchange} exchange
 * @param {boolean} wasAlone
 */
function noteEnd(exchange, wasAlone) {
  latest = wasAlone ? exchange : null;
}

/** A timer or a connection that has outlasted its request may be doing another's work. */
function currentRequest() {
  const exchange = causes.getStore();
  const isCertain = exchange !== undefined && (!exchange.hasEnded || exchange === attended || exchange === latest);
  return isCertain ? exchange : undefined;
}

/**
 * @param {string | Uint8Array} chunk
 * @param {unknown} encoding
 * @returns {string | Uint8Array}
 */
function marked(chunk, encoding) {
  const id = chunk.length === 0 ? undefined : currentRequest()?.header(idHeader);
  if (id === undefined) return chunk;
  const mark = `\x1fhearth:${id}\x1e`;
  if (typeof chunk === "string" && typeof encoding !== "string") return mark + chunk + NO_REQUEST;
  const bytes = typeof chunk === "string" ? Buffer.from(chunk, /** @type {BufferEncoding} */ (encoding)) : chunk;
  return Buffer.concat([Buffer.from(mark), bytes, Buffer.from(NO_REQUEST)]);
}

/**
 * Passes the stream's machinery by, which costs more than the system call.
 *
 * @param {Output} stream
 * @param {string} text
 * @returns {boolean} Whether all was written. Otherwise nothing was.
 */
function writeAtOnce(stream, text) {
  const isIdle = stream.writable && stream.writableLength === 0 && !stream.writableCorked;
  if (!isIdle || text.length > ATOMIC_LENGTH) return false;
  try {
    writeSync(stream.fd, text);
    return true;
  } catch {
    return false;
  }
}

/** @param {Output} stream */
function markWrites(stream) {
  /** @type {Function} */
  const write = stream.write;
  /**
   * @param {unknown} chunk
   * @param {unknown} [encoding]
   * @param {unknown} [callback]
   */
  stream.write = (chunk, encoding, callback) => {
    const isValid = typeof chunk === "string" || chunk instanceof Uint8Array;
    const output = isValid ? marked(chunk, encoding) : chunk;
    if (typeof output !== "string" || typeof encoding === "string" || !writeAtOnce(stream, output)) {
      return write.call(stream, output, encoding, callback);
    }
    const done = typeof encoding === "function" ? encoding : callback;
    if (typeof done === "function") process.nextTick(done, null);
    return true;
  };
}

module.exports = { markWrites, noteEnd, runFor, useConvention };
