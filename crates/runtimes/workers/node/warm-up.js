"use strict";

// Runs sample functions through a worker that is connected to nothing, so that all the code a real
// function needs is loaded and compiled before it arrives.

const { Console } = require("node:console");
const { readSync } = require("node:fs");
const { Writable } = require("node:stream");
const { Connection, HEADER_BYTES, Kind } = require("./connection.js");
const { Worker } = require("./worker.js");

const SAMPLES = `${__dirname}/samples`;
/** V8 compiles a function on its first call, but collects type feedback only after several. */
const LOAD_ROUNDS = 10;
const REQUEST_ROUNDS = 20;

const PLAIN_REQUESTS = [
  request("GET", "/"),
  request("POST", "/json?a=1", "application/json", '{"a":1}'),
  request("POST", "/json", "application/x-www-form-urlencoded", "a=1"),
];
const COSTLY_REQUESTS = [
  request("GET", "/express"),
  request("POST", "/express", 'application/json; charset="utf-8"', '{"a":1}'),
  request("GET", "/stream"),
  request("GET", "/throw"),
];

class Rehearsal {
  /** @type {() => void} */
  #onEnd = () => {};
  #connection = new Connection({
    writeNow: (bytes, length) => {
      const [kind, more] = [bytes[8], bytes[9]];
      if (kind !== Kind.CREDIT && !more) this.#onEnd();
      return length;
    },
    writeLater() {},
  });

  constructor() {
    new Worker(this.#connection, () => true);
  }

  /**
   * @param {Buffer} bytes A frame.
   * @returns {Promise<void>} Resolves on the frame that ends the answer.
   */
  play(bytes) {
    return new Promise((resolve) => {
      this.#onEnd = resolve;
      this.#connection.receive(bytes, bytes.length);
    });
  }
}

async function warmUp() {
  warmOutput();
  await rehearse(SAMPLES, "", COSTLY_REQUESTS);
  // Older versions load an ES module through a thread, too much to keep in every pooled worker.
  if (process.features.require_module) await rehearse(SAMPLES, "module.handler", [PLAIN_REQUESTS[0]]);
  for (let round = 0; round < LOAD_ROUNDS; round++) {
    await rehearse(round % 2 === 0 ? SAMPLES : `${SAMPLES}/index.js`, "", [PLAIN_REQUESTS[0]]);
  }
  await rehearse(SAMPLES, "index", Array(REQUEST_ROUNDS).fill(PLAIN_REQUESTS).flat());
  // Descriptor 0 is /dev/null: this is a ticket's read, with nothing to take.
  readSync(0, new Uint8Array(1), 0, 1, null);
  await new Promise((resolve) => setImmediate(resolve));
}

/**
 * @param {string} code
 * @param {string} entrypoint
 * @param {Buffer[]} requests
 */
async function rehearse(code, entrypoint, requests) {
  const rehearsal = new Rehearsal();
  await rehearsal.play(frame(Kind.LOAD, "", JSON.stringify({ convention: "fission", code, entrypoint, env: {} })));
  for (const bytes of requests) await rehearsal.play(bytes);
  for (const file of Object.keys(require.cache)) {
    if (file.startsWith(SAMPLES)) delete require.cache[file];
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

module.exports = { warmUp };
