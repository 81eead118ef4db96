"use strict";

// One call of a function, in any convention. It takes short cuts until something needs Express's real objects.

const { logError } = require("../log.js");

/** @import { Request, Response } from "express" */
/** @import { Exchange } from "../exchange.js" */

/** What the short cuts must know of the application, which may not be loaded. */
const appState = {
  /** Whether the function has changed a setting through `request.app`. No short cut is safe then. */
  wasChanged: false,
  /** @type {(() => void) | undefined} Updates Express, if it was loaded before the function's variables were set. */
  onEnvironment: undefined,
};

/** @type {typeof import("./app.js") | undefined} */
let application;

class Call {
  /** @type {Record<string, string> | undefined} The request's headers, if read before the upgrade. */
  headers;
  /** @type {Response | null} Null until the upgrade. */
  response = null;
  bodyWasRead = false;

  /**
   * @param {Exchange} exchange
   * @param {new (call: any) => object} LightRequest
   */
  constructor(exchange, LightRequest) {
    this.exchange = exchange;
    this.request = /** @type {Request} */ (new LightRequest(this));
  }

  /** Makes the request a real Express request, and builds its response. */
  upgrade() {
    if (this.response === null) {
      application ??= require("./app.js");
      this.response = application.attach(this.exchange, this.request, this.bodyWasRead);
      if (this.headers !== undefined) this.request.headers = this.headers;
    }
    return this.response;
  }

  /** Gives the response to the function. */
  takeResponse() {
    return this.upgrade();
  }

  /** @param {unknown} error */
  fail(error) {
    // The end of a large reply may still be waiting in the response's socket.
    if (this.response?.writableEnded && !this.exchange.aborted) logError("After the reply:", error, this.exchange);
    else this.exchange.fail(error);
  }
}

/** What the function gets of a call. Both members are its own, so that it can be spread. */
class RequestAndResponse {
  #call;

  /** @type {PropertyDescriptor & ThisType<RequestAndResponse>} */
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
    Object.defineProperty(this, "response", RequestAndResponse.#lazyResponse);
  }
}

module.exports = { Call, RequestAndResponse, appState };
