"use strict";

// One call of the function. It takes short cuts until something needs Express's real objects.

const { Readable, finished } = require("node:stream");
const { logError } = require("../log.js");
const { NEEDS_EXPRESS, UNPARSED, parsePlainBody } = require("./plain-body.js");
const { sendPlainReply } = require("./plain-reply.js");
const { LightRequest } = require("./request.js");
const { settings } = require("./settings.js");

/** @import { Request, Response } from "express" */
/** @import { Exchange } from "../exchange.js" */

/** @type {typeof import("./express.js") | undefined} */
let express;

function loadExpress() {
  return (express ??= require("./express.js"));
}

class Call {
  /** @type {Record<string, string> | undefined} The request's headers, if read before the upgrade. */
  headers;

  /** @type {Response | null} */
  #response = null;
  #responseWasTaken = false;
  #bodyWasRead = false;
  #hasCallback;

  /**
   * @param {Exchange} exchange
   * @param {boolean} hasCallback
   */
  constructor(exchange, hasCallback) {
    this.exchange = exchange;
    this.#hasCallback = hasCallback;
    this.request = /** @type {Request} */ (/** @type {unknown} */ (new LightRequest(this)));
  }

  /** Makes the request a real Express request, and builds its response. */
  upgrade() {
    if (this.#response === null) {
      this.#response = loadExpress().attach(this.exchange, this.request, this.#bodyWasRead);
      if (this.headers !== undefined) this.request.headers = this.headers;
    }
    return this.#response;
  }

  /** @param {(call: Call) => void} next Not called if Express refuses the body. */
  parseBody(next) {
    const body = settings.appWasChanged ? NEEDS_EXPRESS : parsePlainBody(this.exchange);
    if (body === NEEDS_EXPRESS) {
      loadExpress().parseBody(this.request, this.upgrade(), (accepted) => {
        // Express skips the body of a request whose caller has gone, so the function must not see it.
        if (accepted && !this.exchange.aborted) next(this);
        else this.exchange.leaveUnattended();
      });
      return;
    }
    if (body !== UNPARSED) {
      this.request.body = body;
      this.#bodyWasRead = true;
    }
    next(this);
  }

  /** Gives the response to the function. */
  takeResponse() {
    const response = this.upgrade();
    this.#responseWasTaken = true;
    // With the response in hand, it need never call back.
    if (this.#hasCallback) this.exchange.leaveUnattended();
    return response;
  }

  usesResponse() {
    return this.#responseWasTaken || this.#response?.headersSent === true;
  }

  /** @param {unknown} value */
  isResponse(value) {
    return value === this.#response;
  }

  /**
   * @param {any} status If there is none, the function answers by itself.
   * @param {any} body
   * @param {any} headers
   */
  reply(status, body, headers) {
    if (status) {
      if (this.exchange.answered) throw new Error("the function answered twice");
      // Express 4, in older Fission images, took a status such as "200".
      const code = typeof status === "string" && /^\d{3}$/.test(status) ? Number(status) : status;
      const isPlain = this.#response === null && !(body instanceof Readable);
      if (isPlain && sendPlainReply(this.exchange, code, body, headers)) return;
      this.#replyThroughExpress(code, body, headers);
    }
    this.exchange.leaveUnattended();
  }

  /**
   * @param {number} status
   * @param {any} body
   * @param {any} headers
   */
  #replyThroughExpress(status, body, headers) {
    const response = this.upgrade();
    for (const name of Object.keys(headers || {})) response.set(name, headers[name]);
    response.status(status);
    if (!(body instanceof Readable)) {
      response.send(body);
    } else if (this.exchange.aborted) {
      body.destroy();
    } else {
      response.on("close", () => body.destroy());
      finished(body, { writable: false }, (error) => {
        if (error && !this.exchange.aborted) this.fail(error);
      });
      body.pipe(response);
    }
  }

  /** @param {unknown} error */
  fail(error) {
    // The end of a large reply may still be waiting in the response's socket.
    if (this.#response?.writableEnded && !this.exchange.aborted) logError("After the reply:", error);
    else this.exchange.fail(error);
  }
}

module.exports = { Call };
