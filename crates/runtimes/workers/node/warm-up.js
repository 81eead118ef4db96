"use strict";

// Runs sample functions through a worker that is connected to nothing, so that all the code a real
// function needs is loaded and compiled before it arrives.

const { Console } = require("node:console");
const { readSync } = require("node:fs");
const { Writable } = require("node:stream");
const { Connection, HEADER_BYTES, Kind } = require("./connection.js");
const { Worker } = require("./worker.js");

/** V8 compiles a function on its first call, but collects type feedback only after several. */
const LOAD_ROUNDS = 10;
const REQUEST_ROUNDS = 20;

/**
 * A function to load, and the requests to send it.
 *
 * @typedef {{ convention: string, code: string, entrypoint: string, requests: Buffer[] }} Scene
 */

/**
 * @typedef {object} Script
 * @property {Scene[]} once What is costly or rare.
 * @property {Scene[]} loads Ordinary ways to load a function, which are repeated in turn.
 * @property {Scene} serving Ordinary requests, which are repeated.
 */

class Rehearsal {
  /** @type {(kind: number) => void} */
  #onEnd = () => {};
  #connection = new Connection({
    writeNow: (bytes, length) => {
      const [kind, more] = [bytes[8], bytes[9]];
      if (kind !== Kind.CREDIT && !more) this.#onEnd(kind);
      return length;
    },
    writeLater() {},
  });

  constructor() {
    new Worker(this.#connection, () => true);
  }

  /**
   * @param {Buffer} bytes A frame.
   * @returns {Promise<number>} The kind of the frame that ends the answer.
   */
  play(bytes) {
    return new Promise((resolve) => {
      this.#onEnd = resolve;
      this.#connection.receive(bytes, bytes.length);
    });
  }
}

/** @param {Script} script */
async function warmUp({ once, loads, serving }) {
  warmOutput();
  for (const scene of once) await rehearse(scene);
  for (let round = 0; round < LOAD_ROUNDS; round++) await rehearse(loads[round % loads.length]);
  await rehearse({ ...serving, requests: Array(REQUEST_ROUNDS).fill(serving.requests).flat() });
  // Descriptor 0 is /dev/null: this is a ticket's read, with nothing to take.
  readSync(0, new Uint8Array(1), 0, 1, null);
  await new Promise((resolve) => setImmediate(resolve));
}

/** @param {Scene} scene */
async function rehearse({ requests, ...load }) {
  const rehearsal = new Rehearsal();
  const outcome = await rehearsal.play(frame(Kind.LOAD, "", JSON.stringify({ ...load, env: {} })));
  // One of the container's variables is wrong, which the real function's load will report.
  if (outcome === Kind.FAILED) return;
  for (const bytes of requests) await rehearsal.play(bytes);
  for (const file of Object.keys(require.cache)) {
    if (file.startsWith(load.code)) delete require.cache[file];
  }
}

function warmOutput() {
  process.stdout.write("");
  process.stderr.write("");
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  new Console(nowhere).log("%s", "text", { number: 1, list: ["text"] });
}

/**
 * @param {string} method
 * @param {string} url
 * @param {string} [type]
 * @param {string} [body]
 */
function request(method, url, type, body = "") {
  const fields = [method, url, "host", "127.0.0.1:8888", "accept", "*/*", "x-name", "sample"];
  if (type !== undefined) fields.push("content-type", type, "content-length", String(body.length));
  return frame(Kind.REQUEST, fields.join("\n"), body);
}

/**
 * @param {number} kind
 * @param {string} head
 * @param {string} body
 */
function frame(kind, head, body) {
  const payload = Buffer.from(head + body);
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt32LE(payload.length, 0);
  header.writeUInt32LE(kind === Kind.REQUEST ? 1 : 0, 4);
  header[8] = kind;
  header.writeUInt32LE(head.length, 12);
  return Buffer.concat([header, payload]);
}

module.exports = { request, warmUp };
