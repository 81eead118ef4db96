"use strict";

// The connection that a WebSocket library is given for an exchange. The first thing written to it is
// an HTTP reply. If that is a 101, all that follows, either way, is the caller's raw bytes.

const { Duplex } = require("node:stream");
const { toFrameHead } = require("./head.js");

/** @import { Exchange } from "../exchange.js" */

const SWITCHING_PROTOCOLS = 101;

class UpgradedSocket extends Duplex {
  remoteAddress = "127.0.0.1";

  #exchange;
  #status = 0;
  #isHeld = true;
  /** @type {(() => void) | null} Completes the write that waits for credit. */
  #blockedWrite = null;

  /** @param {Exchange} exchange */
  constructor(exchange) {
    super();
    this.#exchange = exchange;
    exchange.observer = this;
  }

  /** Until this is called the caller hears nothing, so the exchange can still fail as a request. */
  release() {
    this.#isHeld = false;
    this.#exchange.flush();
    if (this.#status !== SWITCHING_PROTOCOLS) return;
    this.#exchange.expectsData = true;
    this.#exchange.pull();
  }

  /**
   * @override
   * @param {{ chunk: Buffer }[]} writes
   * @param {() => void} done
   */
  _writev(writes, done) {
    let hasCredit = true;
    for (const { chunk } of writes) {
      hasCredit = this.#exchange.write(this.#status === 0 ? this.#beginReply(chunk) : chunk) && hasCredit;
    }
    if (!this.#isHeld) this.#exchange.flush();
    if (hasCredit) done();
    else this.#blockedWrite = done;
  }

  /**
   * @param {Buffer} reply Holds all of the head.
   * @returns {Buffer} What follows the head.
   */
  #beginReply(reply) {
    const length = reply.indexOf("\r\n\r\n") + 4;
    const head = reply.toString("latin1", 0, length);
    this.#status = Number(head.split(" ", 2)[1]);
    this.#exchange.begin(this.#status, toFrameHead(head, head.indexOf("\n") + 1));
    return reply.subarray(length);
  }

  /** @override */
  _read() {
    this.#exchange.pull();
  }

  /**
   * @override
   * @param {() => void} done
   */
  _final(done) {
    this.#exchange.finish();
    done();
    // Nothing more will arrive. The library still hears of `finish` first.
    setImmediate(() => this.destroy());
  }

  /**
   * @override
   * @param {Error | null} _error
   * @param {(error: null) => void} done
   */
  _destroy(_error, done) {
    this.#exchange.cut();
    this.#unblock();
    done(null);
  }

  /**
   * @param {Buffer} chunk
   * @param {boolean} more
   */
  onBody(chunk, more) {
    // A listener that throws must not interrupt the reading of frames.
    process.nextTick(() => {
      if (this.destroyed) return;
      if (chunk.length > 0) this.push(chunk);
      if (!more) this.push(null);
    });
  }

  onDrain() {
    process.nextTick(() => this.#unblock());
  }

  onAbort() {
    // After the bytes that came before.
    process.nextTick(() => this.destroy());
  }

  #unblock() {
    const done = this.#blockedWrite;
    this.#blockedWrite = null;
    done?.();
  }
}

module.exports = { UpgradedSocket };
