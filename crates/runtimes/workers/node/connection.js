"use strict";

// Frames to and from bytes.

const { writeSync } = require("node:fs");
const { Socket } = require("node:net");

const Kind = Object.freeze({
  READY: 1,
  LOAD: 2,
  LOADED: 3,
  FAILED: 4,
  REQUEST: 5,
  RESPONSE: 6,
  DATA: 7,
  CREDIT: 8,
  CANCEL: 9,
  SKIPPED: 10,
});

const HEADER_BYTES = 20;
const MAX_PAYLOAD_BYTES = 1024 * 1024;
const BUFFER_BYTES = 64 * 1024;
const NO_BYTES = Buffer.alloc(0);

/**
 * A received frame. Its payload is `bytes` from `start` to `end`, which the next read overwrites.
 *
 * @typedef {object} Frame
 * @property {number} kind
 * @property {number} id
 * @property {boolean} more
 * @property {number} argument
 * @property {Buffer} bytes
 * @property {number} start
 * @property {number} end
 */

/**
 * @typedef {object} Listener
 * @property {(frame: Frame) => void} onFrame
 * @property {() => void} onQuiet Called once all frames of a read are delivered, or a backlog clears.
 */

/**
 * @typedef {object} Output
 * @property {(bytes: Buffer, length: number) => number} writeNow Returns how many bytes it took.
 * @property {(bytes: Buffer, done: () => void) => void} writeLater
 */

class Connection {
  /** @type {Listener | null} */
  listener = null;
  /** How many requests have ended with a frame that is still in the backlog. */
  unsentEndings = 0;

  #output;
  /** Frames that wait for room in the socket. Credit bounds them. */
  #backlog = 0;
  #scratch = Buffer.allocUnsafeSlow(BUFFER_BYTES);
  /** @type {Buffer[]} The pieces of a frame that spans reads. */
  #pieces = [];
  #missingBytes = 0;

  /** @param {Output} output */
  constructor(output) {
    this.#output = output;
  }

  /**
   * @param {number} fd A Unix stream socket.
   * @param {() => never} onClose
   */
  static over(fd, onClose) {
    const buffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);
    const connection = new Connection({
      // Writing to the descriptor skips the stream machinery, which costs as much as the system call.
      writeNow(bytes, length) {
        try {
          return writeSync(fd, bytes, 0, length);
        } catch (error) {
          return /** @type {NodeJS.ErrnoException} */ (error).code === "EAGAIN" ? 0 : onClose();
        }
      },
      writeLater: (bytes, done) => socket.write(bytes, done),
    });
    const callback = (/** @type {number} */ length) => {
      connection.receive(buffer, length);
      return true;
    };
    const socket = new Socket({ fd, readable: true, writable: true, onread: { buffer, callback } });
    socket.on("end", onClose).on("error", onClose);
    return connection;
  }

  /**
   * @param {Buffer} bytes
   * @param {number} length
   */
  receive(bytes, length) {
    if (this.#pieces.length === 0) {
      this.#deliver(bytes, length);
      return;
    }
    this.#pieces.push(copyOf(bytes, 0, length));
    this.#missingBytes -= length;
    if (this.#missingBytes <= 0) {
      const joined = Buffer.concat(this.#pieces.splice(0));
      this.#deliver(joined, joined.length);
    }
  }

  /**
   * @param {Buffer} bytes
   * @param {number} length
   */
  #deliver(bytes, length) {
    for (let at = 0; at < length; ) {
      const start = at + HEADER_BYTES;
      const end = start > length ? start : start + bytes.readUInt32LE(at);
      if (end > length) {
        this.#pieces.push(copyOf(bytes, at, length));
        this.#missingBytes = end - length;
        break;
      }
      const id = bytes.readUInt32LE(at + 4);
      const argument = bytes.readUInt32LE(at + 12);
      this.listener?.onFrame({ kind: bytes[at + 8], id, more: bytes[at + 9] === 1, argument, bytes, start, end });
      at = end;
    }
    this.listener?.onQuiet();
  }

  /**
   * Sends a frame that has no HTTP content.
   *
   * @param {number} kind
   * @param {number} id
   * @param {string} [text]
   */
  send(kind, id, text = "") {
    this.#write(kind, id, false, 0, 0, "", text === "" ? NO_BYTES : Buffer.from(text));
  }

  /**
   * @param {number} id
   * @param {number} bytes
   */
  sendCredit(id, bytes) {
    this.#write(Kind.CREDIT, id, false, 0, bytes, "", NO_BYTES);
  }

  /**
   * @param {number} id
   * @param {number} status
   * @param {string} head
   * @param {Buffer} body
   * @param {boolean} more
   * @param {number} [elapsed] Microseconds since the request started.
   */
  sendResponse(id, status, head, body, more, elapsed = 0) {
    this.#write(Kind.RESPONSE, id, more, status, head.length, head, body, elapsed);
  }

  /**
   * @param {number} id
   * @param {Buffer} body
   * @param {boolean} more
   */
  sendData(id, body, more) {
    this.#write(Kind.DATA, id, more, 0, 0, "", body);
  }

  /**
   * Frames are never batched: the next handler might block the event loop.
   *
   * @param {number} kind
   * @param {number} id
   * @param {boolean} more
   * @param {number} status
   * @param {number} argument
   * @param {string} head
   * @param {Buffer} body
   * @param {number} [elapsed]
   */
  #write(kind, id, more, status, argument, head, body, elapsed = 0) {
    const length = HEADER_BYTES + head.length + body.length;
    const frame = length <= BUFFER_BYTES ? this.#scratch : Buffer.allocUnsafe(length);
    frame.writeUInt32LE(length - HEADER_BYTES, 0);
    frame.writeUInt32LE(id, 4);
    frame[8] = kind;
    frame[9] = more ? 1 : 0;
    frame.writeUInt16LE(status, 10);
    frame.writeUInt32LE(argument, 12);
    frame.writeUInt32LE(Math.min(elapsed, 0xffffffff), 16);
    frame.write(head, HEADER_BYTES, head.length, "latin1");
    frame.set(body, HEADER_BYTES + head.length);

    const written = this.#backlog === 0 ? this.#output.writeNow(frame, length) : 0;
    if (written < length) this.#postpone(copyOf(frame, written, length), !more && kind !== Kind.CREDIT);
  }

  /**
   * @param {Buffer} bytes
   * @param {boolean} endsRequest
   */
  #postpone(bytes, endsRequest) {
    this.#backlog++;
    if (endsRequest) this.unsentEndings++;
    this.#output.writeLater(bytes, () => {
      this.#backlog--;
      if (endsRequest && --this.unsentEndings === 0) this.listener?.onQuiet();
    });
  }
}

/**
 * @param {Buffer} bytes
 * @param {number} start
 * @param {number} end
 */
function copyOf(bytes, start, end) {
  if (start === end) return NO_BYTES;
  const copy = Buffer.allocUnsafe(end - start);
  bytes.copy(copy, 0, start, end);
  return copy;
}

module.exports = { Connection, HEADER_BYTES, Kind, MAX_PAYLOAD_BYTES, NO_BYTES, copyOf };
