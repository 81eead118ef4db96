"use strict";

// Kubeless's calling convention: `handler(event, context)`, whose result is the reply.

const { appState } = require("../express/call.js");
const { KubelessCall } = require("./call.js");
const { cloudEvent, standardEvent } = require("./events.js");
const { loadHandler } = require("./handler.js");
const { Metrics } = require("./metrics.js");

/** @import { Serve } from "../worker.js" */

const DEFAULT_TIMEOUT_SECONDS = 180;
const MEBIBYTE = 1024 * 1024;

/**
 * @param {(call: KubelessCall) => unknown} eventOf
 * @param {boolean} streamsMultipart
 */
function convention(eventOf, streamsMultipart) {
  /** @type {(code: string, entrypoint: string) => Promise<Serve>} */
  async function load(code, entrypoint) {
    const site = { limit: bodyLimit(), streamsMultipart, metrics: new Metrics(process.env.MOD_NAME ?? "") };
    const context = contextFromEnvironment();
    appState.onEnvironment?.();
    const handler = await loadHandler(code, entrypoint);

    /** @param {KubelessCall} call */
    function invoke(call) {
      call.begin();
      try {
        Promise.resolve(handler(eventOf(call), context)).then(
          (result) => call.reply(result),
          (error) => call.fail(error),
        );
      } catch (error) {
        call.fail(error);
      }
    }

    return (exchange) => new KubelessCall(exchange, site).admit(invoke);
  }
  return { load };
}

function contextFromEnvironment() {
  const { FUNC_HANDLER, FUNC_TIMEOUT, FUNC_RUNTIME, FUNC_MEMORY_LIMIT } = process.env;
  return {
    "function-name": FUNC_HANDLER,
    timeout: Number(FUNC_TIMEOUT || DEFAULT_TIMEOUT_SECONDS),
    runtime: FUNC_RUNTIME,
    "memory-limit": FUNC_MEMORY_LIMIT,
  };
}

function bodyLimit() {
  const given = process.env.REQ_MB_LIMIT || "1";
  const bytes = Math.floor(Number(given) * MEBIBYTE);
  if (Number.isFinite(bytes) && bytes >= 0) return bytes;
  throw new TypeError(`REQ_MB_LIMIT is "${given}", not a number of megabytes such as "10"`);
}

module.exports = { standard: convention(standardEvent, true), cloudEvents: convention(cloudEvent, false) };
