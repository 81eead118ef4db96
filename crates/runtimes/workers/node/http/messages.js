"use strict";

// A real IncomingMessage and ServerResponse for an exchange. This does for them what `http.Server`
// does, and so uses members that Node.js does not document. No convention is assumed.

const { IncomingMessage, ServerResponse } = require("node:http");
const { toFrameHead } = require("./head.js");
const { ExchangeSocket } = require("./socket.js");

/** @import { Exchange } from "../exchange.js" */

const storeHeader = /** @type {any} */ (ServerResponse.prototype)._storeHeader;
const NEEDS_DRAIN = Object.getOwnPropertySymbols(new ServerResponse(/** @type {any} */ ({}))).find(
  (symbol) => symbol.description === "kNeedDrain",
);

class Messages {
  #exchange;
  #socket;
  #request;

  /**
   * @param {Exchange} exchange
   * @param {any} request Becomes the IncomingMessage in place, since the function may already hold it.
   *   It keeps its `method` and `url`.
   * @param {{ request: object, response: object }} prototypes Such as those of an Express application.
   * @param {boolean} bodyWasRead
   */
  constructor(exchange, request, prototypes, bodyWasRead) {
    this.#exchange = exchange;
    this.#socket = new ExchangeSocket(exchange);
    this.#request = request;
    this.#openRequest(prototypes.request, bodyWasRead);
    this.response = this.#openResponse(prototypes.response);

    this.#socket.on("drain", () => this.#onSocketDrain());
    this.#socket.on("timeout", () => this.#onSocketTimeout());
    this.#socket.on("close", () => this.#onSocketClose());
    exchange.observer = this;
    if (exchange.aborted || exchange.answered) this.#socket.destroy();
  }

  /**
   * @param {object} prototype
   * @param {boolean} bodyWasRead
   */
  #openRequest(prototype, bodyWasRead) {
    const request = this.#request;
    const { fields, body, expectsData } = this.#exchange;
    const { method, url } = request;
    // Deleting makes V8 keep the object as a dictionary. Otherwise each member added after the change
    // of prototype gets a hidden class that no other request shares, which is most of Express's cost.
    delete request.method;
    Object.setPrototypeOf(request, prototype);
    Reflect.apply(IncomingMessage, request, [this.#socket]);
    request.method = method;
    request.url = url;
    request.httpVersion = "1.1";
    request.httpVersionMajor = 1;
    request.httpVersionMinor = 1;
    request.upgrade = false;
    request._addHeaderLines(fields.slice(2), fields.length - 2);

    if (bodyWasRead) {
      this.#endBody();
      request.resume();
      request.readable = false;
    } else if (!expectsData) {
      if (body.length > 0) request.push(body);
      this.#endBody();
    }
  }

  /** @param {object} prototype */
  #openResponse(prototype) {
    const response = Object.create(prototype);
    Reflect.apply(ServerResponse, response, [this.#request]);
    // hearth owns Date and Connection.
    response.sendDate = false;
    response._removedConnection = true;
    // On the object itself, because an Express application replaces its prototype.
    response._storeHeader = (/** @type {string} */ statusLine, /** @type {unknown} */ headers) => {
      storeHeader.call(response, statusLine, headers);
      response._headerSent = true;
      response.chunkedEncoding = false;
      this.#socket.beginReply(response.statusCode, toFrameHead(response._header, statusLine.length));
    };
    response.on("prefinish", () => {
      if (this.#socket.writableLength === 0) this.#finishReply();
    });
    response.on("finish", () => {
      this.#finishReply();
      // Destroyed inside a write's callback, a stream builds an error that nobody reads.
      process.nextTick(() => this.#socket.destroy());
    });
    response.assignSocket(this.#socket);
    return response;
  }

  #finishReply() {
    if (!this.#exchange.aborted) this.#exchange.finish();
  }

  #endBody() {
    this.#request.complete = true;
    this.#request.push(null);
  }

  /**
   * @param {Buffer} chunk
   * @param {boolean} more
   */
  onBody(chunk, more) {
    this.#socket.noteActivity();
    // A listener that throws must not interrupt the reading of frames.
    process.nextTick(() => {
      if (this.#request.destroyed) return;
      if (chunk.length > 0) this.#request.push(chunk);
      if (!more) this.#endBody();
    });
  }

  onDrain() {
    process.nextTick(() => this.#socket.unblock());
  }

  onAbort() {
    this.#socket.destroy();
  }

  #onSocketDrain() {
    const { response } = this;
    if (!response.writableNeedDrain) return;
    if (NEEDS_DRAIN) response[NEEDS_DRAIN] = false;
    response.emit("drain");
  }

  #onSocketTimeout() {
    const requestHeard = !this.#request.complete && this.#request.emit("timeout", this.#socket);
    const responseHeard = this.response.emit("timeout", this.#socket);
    if (!requestHeard && !responseHeard) this.#socket.destroy(new Error("the timeout set on the socket passed"));
  }

  #onSocketClose() {
    const request = this.#request;
    if (this.#exchange.aborted || !request.complete) {
      request.destroy(Object.assign(new Error("aborted"), { code: "ECONNRESET" }));
    } else if (!request._consuming && request.readableFlowing !== true) {
      request._dump();
    }
  }
}

module.exports = { Messages };
