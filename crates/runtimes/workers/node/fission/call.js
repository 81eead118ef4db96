"use strict";

// One call of the function: its body is parsed as by Fission's server, and its reply is sent.

const { Readable, finished } = require("node:stream");
const { Call, appState } = require("../express/call.js");
const { LightRequest } = require("../express/request.js");
const { NEEDS_EXPRESS, UNPARSED, parsePlainBody } = require("./plain-body.js");
const { sendPlainReply } = require("./plain-reply.js");

/** @import { Exchange } from "../exchange.js" */

class FissionCall extends Call {
  #responseWasTaken = false;
  #hasCallback;

  /**
   * @param {Exchange} exchange
   * @param {boolean} hasCallback
   */
  constructor(exchange, hasCallback) {
    super(exchange, LightRequest);
    this.#hasCallback = hasCallback;
  }

  /** @param {(call: FissionCall) => void} next Not called if Express refuses the body. */
  parseBody(next) {
    const body = appState.wasChanged ? NEEDS_EXPRESS : parsePlainBody(this.exchange);
    if (body === NEEDS_EXPRESS) {
      require("./parsers.js").parseBody(this.request, this.upgrade(), (accepted) => {
        // Express skips the body of a request whose caller has gone, so the function must not see it.
        if (accepted && !this.exchange.aborted) next(this);
        else this.exchange.leaveUnattended();
      });
      return;
    }
    if (body !== UNPARSED) {
      this.request.body = body;
      this.bodyWasRead = true;
    }
    next(this);
  }

  /** @override */
  takeResponse() {
    const response = this.upgrade();
    this.#responseWasTaken = true;
    // With the response in hand, it need never call back.
    if (this.#hasCallback) this.exchange.leaveUnattended();
    return response;
  }

  usesResponse() {
    return this.#responseWasTaken || this.response?.headersSent === true;
  }

  /** @param {unknown} value */
  isResponse(value) {
    return value === this.response;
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
      const isPlain = this.response === null && !(body instanceof Readable);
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
}

module.exports = { FissionCall };
