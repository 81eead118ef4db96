"use strict";

// What `request.socket` is: it carries the bodies of one exchange, with no HTTP framing.

const { Duplex } = require("node:stream");

/** @import { Exchange } from "../exchange.js" */

const LOOPBACK = "127.0.0.1";
/** The port of a Fission runtime. */
const LOCAL_PORT = 8888;

class ExchangeSocket extends Duplex {
  remoteAddress = LOOPBACK;
  remoteFamily = "IPv4";
  remotePort = 0;
  localAddress = LOOPBACK;
  localPort = LOCAL_PORT;

  #exchange;
  #replyHasBegun = false;
  /** @type {(() => void) | null} Completes the write that waits for credit. */
  #blockedWrite = null;
  /** @type {NodeJS.Timeout | undefined} */
  #idleTimer;

  /** @param {Exchange} exchange */
  constructor(exchange) {
    super();
    this.#exchange = exchange;
  }

  /**
   * @param {number} status
   * @param {string} head
   */
  beginReply(status, head) {
    this.#replyHasBegun = true;
    this.#exchange.begin(status, head);
  }

  /**
   * @override
   * @param {{ chunk: Buffer }[]} writes
   * @param {() => void} done
   */
  _writev(writes, done) {
    // Earlier writes are interim responses (100 Continue, 103 Early Hints), which frames cannot carry.
    if (!this.#replyHasBegun) return done();
    this.noteActivity();
    let hasCredit = true;
    for (const { chunk } of writes) hasCredit = this.#exchange.write(chunk) && hasCredit;
    // Waiting a tick lets `response.end(body)` go out as one frame.
    process.nextTick(flush, this.#exchange);
    if (hasCredit) done();
    else this.#blockedWrite = done;
  }

  unblock() {
    const done = this.#blockedWrite;
    this.#blockedWrite = null;
    done?.();
  }

  /**
   * `IncomingMessage` calls this when its reader wants more.
   *
   * @override
   */
  resume() {
    this.#exchange.pull();
    return this;
  }

  /** @override */
  _read() {}

  /**
   * @override
   * @param {() => void} done
   */
  _final(done) {
    done();
    this.destroy();
  }

  /**
   * @override
   * @param {Error | null} error
   * @param {(error: null) => void} done
   */
  _destroy(error, done) {
    clearTimeout(this.#idleTimer);
    const exchange = this.#exchange;
    if (!exchange.answered && !exchange.aborted) {
      exchange.fail(error ?? new Error("the function closed the connection before its reply was complete"));
    }
    this.unblock();
    done(null);
  }

  /**
   * @param {number} milliseconds
   * @param {() => void} [onTimeout]
   */
  setTimeout(milliseconds, onTimeout) {
    clearTimeout(this.#idleTimer);
    const isArmed = milliseconds > 0 && !this.destroyed;
    this.#idleTimer = isArmed ? setTimeout(() => this.emit("timeout"), milliseconds) : undefined;
    return onTimeout ? this.once("timeout", onTimeout) : this;
  }

  noteActivity() {
    this.#idleTimer?.refresh();
  }

  address() {
    return { address: LOOPBACK, family: "IPv4", port: LOCAL_PORT };
  }

  setKeepAlive() {
    return this;
  }

  setNoDelay() {
    return this;
  }

  ref() {
    return this;
  }

  unref() {
    return this;
  }
}

/** @param {Exchange} exchange */
function flush(exchange) {
  exchange.flush();
}

module.exports = { ExchangeSocket };
