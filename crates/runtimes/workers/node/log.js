"use strict";

const { markWrites, runFor } = require("./tags.js");

/** @import { Exchange } from "./exchange.js" */

/**
 * Node.js queues output without bound when a pipe is full, and loses the queue if the process is
 * killed. The streams are costly to open, so each is changed on first use.
 */
function prepareOutput() {
  // The log's pipe outlasts the worker. Guarding against its errors would cost each line a listener and a tick.
  Object.assign(console, { _ignoreErrors: false });
  for (const name of ["stdout", "stderr"]) {
    const descriptor = Object.getOwnPropertyDescriptor(process, name);
    Object.defineProperty(process, name, {
      ...descriptor,
      get() {
        const stream = descriptor?.get?.call(process);
        stream._handle?.setBlocking?.(true);
        markWrites(stream);
        Object.defineProperty(process, name, { ...descriptor });
        return stream;
      },
    });
  }
}

/**
 * For errors that no `FAILED` frame reports.
 *
 * @param {string} label
 * @param {unknown} error
 * @param {Exchange} [exchange] Whose error it is, even if that request has ended.
 */
function logError(label, error, exchange) {
  const write = () => process.stderr.write(`${label} ${require("./errors.js").describeError(error)}\n`);
  if (exchange === undefined) write();
  else runFor(exchange, write);
}

module.exports = { logError, prepareOutput };
