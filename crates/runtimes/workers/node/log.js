"use strict";

/**
 * Node.js queues output without bound when a pipe is full, and loses the queue if the process is
 * killed. The streams are costly to open, so each is changed on first use.
 */
function makeOutputSynchronous() {
  for (const name of ["stdout", "stderr"]) {
    const descriptor = Object.getOwnPropertyDescriptor(process, name);
    Object.defineProperty(process, name, {
      ...descriptor,
      get() {
        const stream = descriptor?.get?.call(process);
        stream._handle?.setBlocking?.(true);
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
 */
function logError(label, error) {
  process.stderr.write(`${label} ${require("./errors.js").describeError(error)}\n`);
}

module.exports = { logError, makeOutputSynchronous };
