"use strict";

// Fission's calling convention.

const { RequestAndResponse, appState } = require("../express/call.js");
const { loadModule } = require("../modules.js");
const { FissionCall } = require("./call.js");
const { findEntrypoint, pickFunction } = require("./entrypoint.js");
const { settings } = require("./settings.js");

/** @import { Serve } from "../worker.js" */

/**
 * @param {string} code
 * @param {string} entrypoint
 * @returns {Promise<Serve>}
 */
async function load(code, entrypoint) {
  settings.readEnvironment();
  appState.onEnvironment?.();
  const { file, name } = findEntrypoint(code, entrypoint);
  const { exported } = await loadModule(code, file);
  const handler = pickFunction(exported, name, file);
  const arity = handler.length;

  /** @param {FissionCall} call */
  function invoke(call) {
    try {
      if (arity >= 2) callWithCallback(handler, call);
      else callForResult(handler, arity, call);
    } catch (error) {
      call.fail(error);
    }
  }

  return (exchange) => {
    if (exchange.header("upgrade") === undefined) new FissionCall(exchange, arity >= 2).parseBody(invoke);
    else require("./websockets.js").connect(handler, exchange);
  };
}

/**
 * @param {Function} handler
 * @param {FissionCall} call
 */
function callWithCallback(handler, call) {
  /** @type {(status?: unknown, body?: unknown, headers?: unknown) => void} */
  const callback = (status, body, headers) => {
    try {
      call.reply(status, body, headers);
    } catch (error) {
      call.fail(error);
    }
  };
  const result = handler(new RequestAndResponse(call), callback);
  if (result instanceof Promise) result.catch((error) => call.fail(error));
}

/**
 * @param {Function} handler
 * @param {number} arity
 * @param {FissionCall} call
 */
function callForResult(handler, arity, call) {
  Promise.resolve(arity === 0 ? handler() : handler(new RequestAndResponse(call))).then(
    (result) => {
      try {
        replyWithResult(result, arity, call);
      } catch (error) {
        call.fail(error);
      }
    },
    (error) => call.fail(error),
  );
}

/**
 * @param {any} result
 * @param {number} arity
 * @param {FissionCall} call
 */
function replyWithResult(result, arity, call) {
  // `return response.json(...)` gives back the response, whose `status` is a method.
  const status = call.isResponse(result) ? undefined : result?.status;
  if (status) {
    call.reply(status, result.body, result.headers);
    return;
  }
  const mayAnswerLater = arity > 0 && result !== undefined && result !== null && typeof result !== "string";
  if (!mayAnswerLater && !call.usesResponse()) {
    const returned = result === undefined || result === null ? result : "a value with no status";
    throw new TypeError(`the function returned ${returned} instead of { status, body, headers }`);
  }
  call.exchange.leaveUnattended();
}

module.exports = { load };
