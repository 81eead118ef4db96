"use strict";

// Loads the function, then starts its requests in order.

const { Kind, copyOf } = require("./connection.js");
const { Exchange } = require("./exchange.js");
const { runFor, useConvention } = require("./tags.js");

/** @import { Connection, Frame } from "./connection.js" */

/**
 * @typedef {object} Load
 * @property {string} convention
 * @property {string} code
 * @property {string} [entrypoint]
 * @property {Record<string, string>} [env]
 */

/** @typedef {(exchange: Exchange) => void} Serve Calls the function and sees that the exchange ends. */

/** @type {Record<string, () => { load(code: string, entrypoint: string): Promise<Serve> }>} */
const CONVENTIONS = {
  fission: () => require("./fission/adapter.js"),
  kubeless: () => require("./kubeless/adapter.js").standard,
  "kubeless-ce": () => require("./kubeless/adapter.js").cloudEvents,
};

class Worker {
  #connection;
  #takeTicket;
  #conventions;
  /** @type {Serve | null} */
  #serve = null;
  /** @type {Map<number, Exchange>} Requests that have not ended. hearth limits how many it sends. */
  #open = new Map();
  /** @type {Exchange[]} Those that have not started. */
  #waiting = [];
  #scheduledTurns = 0;

  /**
   * @param {Connection} connection
   * @param {() => boolean} takeTicket
   * @param {string[]} conventions Those that its libraries suit.
   */
  constructor(connection, takeTicket, conventions = Object.keys(CONVENTIONS)) {
    this.#connection = connection;
    this.#takeTicket = takeTicket;
    this.#conventions = conventions;
    connection.listener = this;
  }

  announce() {
    this.#connection.send(Kind.READY, 0);
  }

  /** @param {Frame} frame */
  onFrame(frame) {
    const { id, bytes, start, end } = frame;
    switch (frame.kind) {
      case Kind.REQUEST: {
        const exchange = new Exchange(this.#connection, frame, this.#open);
        this.#open.set(id, exchange);
        this.#waiting.push(exchange);
        break;
      }
      case Kind.DATA:
        this.#tell(id, (exchange) => exchange.onData(copyOf(bytes, start, end), frame.more));
        break;
      case Kind.CREDIT:
        this.#tell(id, (exchange) => exchange.onCredit(frame.argument));
        break;
      case Kind.CANCEL:
        this.#tell(id, (exchange) => exchange.onCancel());
        break;
      case Kind.LOAD:
        this.#load(bytes.toString("utf8", start, end));
        break;
    }
  }

  /**
   * @param {number} id
   * @param {(exchange: Exchange) => void} news It may call the function's listeners.
   */
  #tell(id, news) {
    const exchange = this.#open.get(id);
    if (exchange !== undefined) runFor(exchange, news);
  }

  /**
   * Gives each waiting request a callback of its own. Node.js settles promises between callbacks,
   * so one handler's reply is written before the next handler can block the event loop.
   */
  onQuiet() {
    const startsNow = this.#scheduledTurns === 0 ? 1 : 0;
    for (; this.#scheduledTurns + startsNow < this.#waiting.length; this.#scheduledTurns++) {
      setImmediate(this.#takeTurn);
    }
    if (startsNow) this.#startNext();
  }

  #takeTurn = () => {
    this.#scheduledTurns--;
    this.#startNext();
  };

  #startNext() {
    // `onQuiet` runs again once the function is loaded, or the finished replies are out.
    if (this.#serve === null || this.#connection.unsentEndings > 0) return;
    const exchange = this.#waiting.shift();
    if (exchange === undefined) return;
    if (!this.#takeTicket()) {
      exchange.skip();
      return;
    }
    exchange.start();
    try {
      runFor(exchange, this.#serve);
    } catch (error) {
      exchange.fail(error);
    }
  }

  /** @param {string} json */
  async #load(json) {
    try {
      const { convention, code, entrypoint, env } = /** @type {Load} */ (JSON.parse(json));
      if (!this.#conventions.includes(convention)) throw new Error(`this worker has no convention "${convention}"`);
      Object.assign(process.env, env);
      useConvention(convention);
      this.#serve = await CONVENTIONS[convention]().load(code, entrypoint ?? "");
    } catch (error) {
      this.#connection.send(Kind.FAILED, 0, require("./errors.js").describeError(error));
      return;
    }
    this.#connection.send(Kind.LOADED, 0);
    this.onQuiet();
  }
}

module.exports = { Worker };
