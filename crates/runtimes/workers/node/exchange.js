"use strict";

// One request and its reply, with flow control both ways. It ends exactly once.

const { Kind, MAX_PAYLOAD_BYTES, NO_BYTES, copyOf } = require("./connection.js");
const { logError } = require("./log.js");
const { noteEnd } = require("./tags.js");

/** @import { Connection, Frame } from "./connection.js" */

// Unlike `performance.now`, this loads no module.
const { uptime } = process;

const FIRST_REPLY_CREDIT = 256 * 1024;
const REQUEST_WINDOW = 256 * 1024;
const CALLER_GONE = 499;

/**
 * Whatever turns an exchange into streams.
 *
 * @typedef {object} Observer
 * @property {(chunk: Buffer, more: boolean) => void} onBody
 * @property {() => void} onDrain All that was written has been sent.
 * @property {() => void} onAbort The caller has gone, or the request has failed.
 */

class Exchange {
  /** @type {Observer | null} */
  observer = null;
  aborted = false;
  /** Whether the whole reply has been handed over, though some may still wait for credit. */
  answered = false;

  #connection;
  #id;
  #open;
  #started = 0;
  #ended = false;
  #unattended = false;
  #requestCredit = 0;
  #replyCredit = FIRST_REPLY_CREDIT;
  /** 0 until the reply begins. */
  #status = 0;
  /** @type {string | null} */
  #unsentHead = null;
  /** @type {Buffer[]} */
  #unsent = [];
  #unsentBytes = 0;

  /**
   * @param {Connection} connection
   * @param {Frame} frame
   * @param {Map<number, Exchange>} open The exchange removes itself from this when it ends.
   */
  constructor(connection, { id, more, argument, bytes, start, end }, open) {
    this.#connection = connection;
    this.#id = id;
    this.#open = open;
    /** The method, the URL, then a name and a value for each header. */
    this.fields = bytes.toString("latin1", start, start + argument).split("\n");
    /** The whole body, unless it is streamed. */
    this.body = copyOf(bytes, start + argument, end);
    this.isStreamed = more;
    this.expectsData = more;
  }

  get hasEnded() {
    return this.#ended;
  }

  /**
   * The first value of a request header.
   *
   * @param {string} name In lower case.
   */
  header(name) {
    const { fields } = this;
    for (let at = 2; at < fields.length; at += 2) {
      if (fields[at] === name) return fields[at + 1];
    }
    return undefined;
  }

  /** Call this just before the handler. */
  start() {
    this.#started = uptime();
  }

  /** Asks for more of a streamed body. */
  pull() {
    if (!this.expectsData || this.#ended || this.#requestCredit > REQUEST_WINDOW / 2) return;
    this.#connection.sendCredit(this.#id, REQUEST_WINDOW - this.#requestCredit);
    this.#requestCredit = REQUEST_WINDOW;
  }

  /**
   * @param {Buffer} chunk
   * @param {boolean} more
   */
  onData(chunk, more) {
    this.#requestCredit -= chunk.length;
    this.expectsData = more;
    this.observer?.onBody(chunk, more);
  }

  /** @param {number} bytes */
  onCredit(bytes) {
    this.#replyCredit += bytes;
    if (this.#unsentBytes === 0) return;
    this.flush();
    if (this.#unsentBytes === 0) this.observer?.onDrain();
  }

  onCancel() {
    this.aborted = true;
    if (this.#status !== 0 || this.#unattended) this.#abandon();
    this.observer?.onAbort();
  }

  /** Says that nothing will report the handler's return, so a `CANCEL` must end the request itself. */
  leaveUnattended() {
    this.#unattended = true;
    if (this.aborted) this.#abandon();
  }

  /**
   * Sends a whole reply.
   *
   * @param {number} status
   * @param {string} head
   * @param {Buffer} body
   */
  respond(status, head, body) {
    this.begin(status, head);
    this.write(body);
    this.finish();
  }

  /**
   * @param {number} status
   * @param {string} head
   */
  begin(status, head) {
    if (this.answered) return;
    if (this.aborted) {
      this.#abandon();
    } else if (head.length > MAX_PAYLOAD_BYTES) {
      this.fail(new RangeError(`the response's headers take more than ${MAX_PAYLOAD_BYTES} bytes`));
    } else {
      this.#status = status;
      this.#unsentHead = head;
    }
  }

  /**
   * Queues bytes for the next `flush`.
   *
   * @param {Buffer} chunk
   * @returns {boolean} False if they exceed the credit: the writer must wait for `onDrain`.
   */
  write(chunk) {
    if (this.#ended || chunk.length === 0) return true;
    this.#unsent.push(chunk);
    this.#unsentBytes += chunk.length;
    return this.#unsentBytes <= this.#replyCredit;
  }

  finish() {
    this.answered = true;
    this.flush();
  }

  /** Sends as much as the credit allows. */
  flush() {
    while (!this.#ended) {
      const head = this.#unsentHead;
      const size = Math.min(this.#unsentBytes, this.#replyCredit, MAX_PAYLOAD_BYTES - (head?.length ?? 0));
      const more = !this.answered || size < this.#unsentBytes;
      if (more && size === 0 && head === null) return;
      this.#unsentHead = null;
      if (head === null) this.#connection.sendData(this.#id, this.#take(size), more);
      else this.#connection.sendResponse(this.#id, this.#status, head, this.#take(size), more, this.#elapsed());
      if (!more) this.#end();
    }
  }

  #elapsed() {
    return Math.floor((uptime() - this.#started) * 1e6) + 1;
  }

  /** @param {number} size */
  #take(size) {
    if (size === 0) return NO_BYTES;
    const all = this.#unsent.length === 1 ? this.#unsent[0] : Buffer.concat(this.#unsent);
    this.#unsent = size < all.length ? [all.subarray(size)] : [];
    this.#unsentBytes -= size;
    this.#replyCredit -= size;
    return size < all.length ? all.subarray(0, size) : all;
  }

  /**
   * Reports an error of the function. A reply that it has already given stands.
   *
   * @param {unknown} error
   */
  fail(error) {
    if (this.#ended || this.answered) {
      logError("After the reply:", error, this);
      return;
    }
    this.refuse(require("./errors.js").describeError(error));
  }

  /**
   * Like `fail`, with the text for the log.
   *
   * @param {string} text
   */
  refuse(text) {
    if (this.#ended) return;
    this.#connection.send(Kind.FAILED, this.#id, text);
    this.aborted = true;
    this.#end();
    this.observer?.onAbort();
  }

  /** Ends the reply with what there is credit for, and drops the rest. */
  cut() {
    this.flush();
    this.#abandon();
  }

  skip() {
    this.#connection.send(Kind.SKIPPED, this.#id);
    this.#end();
  }

  /** Ends a request whose reply nobody will read. */
  #abandon() {
    if (this.#ended) return;
    const headWasSent = this.#status !== 0 && this.#unsentHead === null;
    if (headWasSent) this.#connection.sendData(this.#id, NO_BYTES, false);
    else this.#connection.sendResponse(this.#id, CALLER_GONE, "", NO_BYTES, false);
    this.#end();
  }

  #end() {
    this.#ended = true;
    this.#open.delete(this.#id);
    noteEnd(this, this.#open.size === 0);
    if (this.#unsentBytes > 0) this.#unsent = [];
  }
}

module.exports = { Exchange, FIRST_REPLY_CREDIT };
