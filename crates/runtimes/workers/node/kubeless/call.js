"use strict";

// One call of the handler. An ordinary request and reply pass Express by, and come out as `server.js` would have them.

const { NO_BYTES } = require("../connection.js");
const { FIRST_REPLY_CREDIT } = require("../exchange.js");
const { Call, appState } = require("../express/call.js");
const { etagOf } = require("../http/etag.js");
const { LightRequest4 } = require("./request.js");

/** @import { Exchange } from "../exchange.js" */

/**
 * What the calls of one function share.
 *
 * @typedef {object} Site
 * @property {number} limit The most bytes of a body to read.
 * @property {boolean} streamsMultipart Whether such a body is left for the handler to read.
 * @property {import("./metrics.js").Metrics} metrics
 */

const { uptime } = process;

/** It has nothing to decode in its path, and is none that the server answers by itself. */
const PLAIN_URL = /^(?!\/healthz|\/metrics)\/[!"$&->@-~]*(?:\?[!"$-~]*)?$/i;
const MULTIPART = /multipart/i;
const TEXT_HEAD = "X-Powered-By\nExpress\nAccess-Control-Allow-Origin\n*";
const JSON_HEAD = `${TEXT_HEAD}\nContent-Type\napplication/json; charset=utf-8`;

class KubelessCall extends Call {
  /** @type {object | undefined} The request's query, if read before the upgrade. */
  query;
  #passedExpressBy = false;
  #series;
  #started = 0;

  /**
   * @param {Exchange} exchange
   * @param {Site} site
   */
  constructor(exchange, site) {
    super(exchange, LightRequest4);
    this.site = site;
    this.#series = site.metrics.of(exchange.fields[0]);
  }

  /** @param {(call: KubelessCall) => void} next Not called if the server answers by itself. */
  admit(next) {
    const { exchange, request } = this;
    if (!this.#isPlain()) {
      require("./server.js").route(this, next);
      return;
    }
    const mark = request.url.indexOf("?");
    request.params = { 0: mark === -1 ? request.url : request.url.slice(0, mark) };
    this.bodyWasRead = exchange.header("content-length") !== undefined;
    request.body = this.bodyWasRead ? exchange.body : {};
    this.#passedExpressBy = true;
    next(this);
  }

  #isPlain() {
    const { exchange } = this;
    const [method, url] = exchange.fields;
    return (
      !appState.wasChanged &&
      method !== "OPTIONS" &&
      PLAIN_URL.test(url) &&
      !exchange.isStreamed &&
      exchange.body.length <= this.site.limit &&
      exchange.header("transfer-encoding") === undefined &&
      exchange.header("content-encoding") === undefined &&
      !MULTIPART.test(exchange.header("content-type") ?? "")
    );
  }

  queryText() {
    const url = this.exchange.fields[1];
    const mark = url.indexOf("?");
    return mark === -1 ? "" : url.slice(mark + 1);
  }

  /** @override */
  upgrade() {
    const isFirst = this.response === null;
    const response = super.upgrade();
    if (isFirst && this.#passedExpressBy) require("./server.js").catchUp(this, response);
    return response;
  }

  /** Call this just before the handler, and then either `reply` or `fail`. */
  begin() {
    this.#series.calls++;
    this.#started = uptime();
  }

  /** @param {unknown} result What the handler returned. */
  reply(result) {
    try {
      if (this.response !== null || !this.#sendPlainly(result)) this.#sendThroughExpress(result);
      this.#series.observe(uptime() - this.#started);
    } catch (error) {
      this.fail(error);
    }
  }

  /**
   * @override
   * @param {unknown} error
   */
  fail(error) {
    this.#series.failures++;
    this.#series.observe(uptime() - this.#started);
    super.fail(error);
  }

  /** @param {unknown} result */
  #sendThroughExpress(result) {
    const response = this.upgrade();
    if (!response.writableEnded) {
      if (typeof result === "object") response.json(result);
      else response.end(textOf(result));
    }
    this.exchange.leaveUnattended();
  }

  /**
   * @param {unknown} result
   * @returns {boolean} False if nothing was sent, because it takes Express.
   */
  #sendPlainly(result) {
    const { exchange } = this;
    const isJson = typeof result === "object";
    if (appState.wasChanged || exchange.fields[0] === "HEAD") return false;
    if (isJson && exchange.header("if-none-match") !== undefined) return false;
    const text = textOf(result);
    // The result's own `toJSON` may have given nothing, or used the response.
    if (isJson && (text === undefined || this.response !== null)) return false;

    const body = text === undefined ? NO_BYTES : Buffer.from(text);
    let head = isJson ? `${JSON_HEAD}\nETag\n${etagOf(body)}` : TEXT_HEAD;
    // hearth works out the length of a body that arrives in one frame.
    if (body.length > FIRST_REPLY_CREDIT) head += `\nContent-Length\n${body.length}`;
    exchange.respond(200, head, body);
    return true;
  }
}

/**
 * @param {unknown} result
 * @returns {string | undefined}
 */
function textOf(result) {
  return typeof result === "string" ? result : JSON.stringify(result);
}

module.exports = { KubelessCall };
