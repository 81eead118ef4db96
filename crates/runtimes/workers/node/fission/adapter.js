"use strict";

// Fission's calling convention.

const { loadModule } = require("../modules.js");
const { Call } = require("./call.js");
const { findEntrypoint, pickFunction } = require("./entrypoint.js");
const { settings } = require("./settings.js");

/** @import { Serve } from "../worker.js" */

/** The function's first argument. Both members are its own, so that it can be spread. */
class Context {
  #call;

  /** @type {PropertyDescriptor & ThisType<Context>} */
  static #lazyResponse = {
    configurable: true,
    enumerable: true,
    get() {
      return this.#call.takeResponse();
    },
    set(value) {
      Object.defineProperty(this, "response", { value, writable: true });
    },
  };

  /** @param {Call} call */
  constructor(call) {
    this.#call = call;
    this.request = call.request;
    Object.defineProperty(this, "response", Context.#lazyResponse);
  }
}

/**
 * @param {string} code
 * @param {string} entrypoint
 * @returns {Promise<Serve>}
 */
async function load(code, entrypoint) {
  settings.readEnvironment();
  const { file, name } = findEntrypoint(code, entrypoint);
  const { exported } = await loadModule(code, file);
  const handler = pickFunction(exported, name, file);
  const arity = handler.length;

  /** @param {Call} call */
  function invoke(call) {
    try {
      if (arity >= 2) callWithCallback(handler, call);
      else callForResult(handler, arity, call);
    } catch (error) {
      call.fail(error);
    }
  }

  return (exchange) => {
    if (exchange.header("upgrade") === undefined) new Call(exchange, arity >= 2).parseBody(invoke);
    else require("./websockets.js").connect(handler, exchange);
  };
}

/**
 * @param {Function} handler
 * @param {Call} call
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
  const result = handler(new Context(call), callback);
  if (result instanceof Promise) result.catch((error) => call.fail(error));
}

/**
 * @param {Function} handler
 * @param {number} arity
 * @param {Call} call
 */
function callForResult(handler, arity, call) {
  Promise.resolve(arity === 0 ? handler() : handler(new Context(call))).then(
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
 * @param {Call} call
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
