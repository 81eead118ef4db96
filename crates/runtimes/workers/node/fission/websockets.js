"use strict";

// Calls the function as `(ws, clients)`. Only an instance that is offered a WebSocket loads this.

const { describeError } = require("../errors.js");
const { UpgradedSocket } = require("../http/upgraded.js");
const { library } = require("../libraries.js");
const { logError } = require("../log.js");

/** @import { Exchange } from "../exchange.js" */

const DEFAULT_PING_MILLISECONDS = 60_000;
const CONVENTION = "a function that takes WebSocket connections is called as (ws, clients)";

const server = new (library("ws").WebSocketServer)({ noServer: true });

// Fission's check for callers that have vanished. Functions can see `isAlive`.
setInterval(
  () => {
    for (const ws of server.clients) {
      if (ws.isAlive === false) {
        ws.terminate();
      } else {
        ws.isAlive = false;
        ws.ping(() => {});
      }
    }
  },
  Number(process.env.TIMEOUT) || DEFAULT_PING_MILLISECONDS,
);

/**
 * @param {Function} handler
 * @param {Exchange} exchange
 */
function connect(handler, exchange) {
  if (exchange.aborted) return exchange.leaveUnattended();
  const socket = new UpgradedSocket(exchange);
  server.handleUpgrade(requestOf(exchange), socket, Buffer.alloc(0), (/** @type {any} */ ws) => {
    ws.isAlive = true;
    ws.on("pong", () => (ws.isAlive = true));
    ws.on("error", (/** @type {unknown} */ error) => logError("On a WebSocket:", error));
    catchListeners(ws, exchange);
    call(handler, ws, exchange);
  });
  // A handler for plain requests has shown itself by then, unless it waits for something first.
  setImmediate(() => socket.release());
}

/**
 * @param {Function} handler
 * @param {any} ws
 * @param {Exchange} exchange
 */
async function call(handler, ws, exchange) {
  const listens = () => ws.listenerCount("message") > 0;
  try {
    const result = await handler(ws, server.clients);
    if (result?.status && !listens() && ws.readyState === ws.OPEN) {
      exchange.refuse(`the function answered a WebSocket connection with an HTTP reply; ${CONVENTION}`);
    }
  } catch (error) {
    // What comes of using `ws` as a context, or `clients` as a callback.
    if (error instanceof TypeError && !listens()) exchange.refuse(`${describeError(error)}\nNote: ${CONVENTION}`);
    else exchange.fail(error);
  }
}

/**
 * An error that passed through `ws` would leave it in the middle of a message for good, never to close.
 *
 * @param {any} ws
 * @param {Exchange} exchange
 */
function catchListeners(ws, exchange) {
  const emit = ws.emit.bind(ws);
  ws.emit = (/** @type {unknown[]} */ ...event) => {
    try {
      return emit(...event);
    } catch (error) {
      exchange.fail(error);
      return true;
    }
  };
}

/**
 * As much of a request as `ws` reads.
 *
 * @param {Exchange} exchange
 */
function requestOf({ fields }) {
  /** @type {Record<string, string>} */
  const headers = Object.create(null);
  for (let at = 2; at < fields.length; at += 2) {
    const name = fields[at];
    headers[name] = name in headers ? `${headers[name]}, ${fields[at + 1]}` : fields[at + 1];
  }
  return { method: fields[0], url: fields[1], headers };
}

module.exports = { connect };
