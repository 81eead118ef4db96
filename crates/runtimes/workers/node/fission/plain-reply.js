"use strict";

// Sends ordinary replies exactly as Express's `set`, `status` and `send` would, with no response
// object. Whatever is unusual or wrong is left to Express.

const { NO_BYTES } = require("../connection.js");
const { FIRST_REPLY_CREDIT } = require("../exchange.js");
const { appState } = require("../express/call.js");
const { etagOf } = require("../http/etag.js");
const { library } = require("../libraries.js");

/** @import { Exchange } from "../exchange.js" */

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t -~]*$/;
const LEFT_TO_EXPRESS = new Set(["cookie", "expect", "trailer", "transfer-encoding", "x-powered-by"]);

const PLAIN_TYPE = /^([a-z]+\/[a-z0-9][a-z0-9.+-]*)(; charset=utf-8)?$/;
const TYPE_WITH_CHARSET = /^(?:text\/|application\/json$)/;
const TYPE_WITHOUT_CHARSET = /^(?:(?:audio|font|image|video)\/|application\/(?:gzip|octet-stream|pdf|zip)$)/;

/** @type {((request: object, response: object) => boolean) | undefined} */
let fresh;

/** A reply's headers, with those that `send` acts on set apart. */
class Headers {
  others = "X-Powered-By\nExpress";
  /** @type {string | undefined} */
  type;
  /** @type {string | undefined} */
  etag;
  /** @type {string | undefined} */
  lastModified;
  hasLength = false;

  /**
   * @param {Record<string, unknown>} headers
   * @returns {boolean} Whether all were plain.
   */
  addAll(headers) {
    /** @type {string[]} */
    const seen = [];
    for (const name of Object.keys(headers)) {
      const key = name.toLowerCase();
      if (!HEADER_NAME.test(name) || LEFT_TO_EXPRESS.has(key) || seen.includes(key)) return false;
      seen.push(key);
      const value = headers[name];
      const isList = Array.isArray(value) && key !== "content-type" && key !== "etag" && key !== "last-modified";
      if (!(isList ? value.every((item) => this.#add(key, name, item)) : this.#add(key, name, value))) return false;
    }
    return true;
  }

  /**
   * @param {string} key
   * @param {string} name
   * @param {unknown} value
   */
  #add(key, name, value) {
    if (typeof value !== "string" && typeof value !== "number" && typeof value !== "boolean") return false;
    const text = String(value);
    if (!HEADER_VALUE.test(text)) return false;
    if (key === "content-type") this.type = text;
    else if (key === "etag") this.etag = text;
    else if (key === "content-length") this.hasLength = true;
    else this.others += `\n${name}\n${text}`;
    if (key === "last-modified") this.lastModified = text;
    return this.etag !== "";
  }
}

/**
 * @param {Exchange} exchange
 * @param {number} status
 * @param {unknown} body
 * @param {any} given The reply's headers.
 * @returns {boolean} False if nothing was sent, because it takes Express.
 */
function sendPlainReply(exchange, status, body, given) {
  if (appState.wasChanged || !Number.isInteger(status) || status < 200 || status > 999 || status === 205) {
    return false;
  }
  const headers = new Headers();
  if (given && !headers.addAll(given)) return false;
  if (body === undefined && headers.hasLength) return false;

  const isText = body !== undefined && body !== null && !ArrayBuffer.isView(body);
  const type = headers.type === undefined ? defaultType(body, isText) : withCharset(headers.type, isText);
  if (type === null) return false;
  const bytes = encode(body);
  if (bytes === null) return false;

  const method = exchange.fields[0];
  const etag = headers.etag ?? (body === undefined ? undefined : etagOf(bytes));
  const isCacheable = status < 300 && (method === "GET" || method === "HEAD" || method === "QUERY");
  if (isCacheable && isFresh(exchange, etag, headers.lastModified)) status = 304;

  let head = headers.others;
  const hasContent = status !== 204 && status !== 304;
  if (hasContent && type !== "") head += `\nContent-Type\n${type}`;
  // hearth works out the length of a body that arrives in one frame.
  if (hasContent && body !== undefined && (method === "HEAD" || bytes.length > FIRST_REPLY_CREDIT)) {
    head += `\nContent-Length\n${bytes.length}`;
  }
  if (etag !== undefined) head += `\nETag\n${etag}`;
  exchange.respond(status, head, hasContent && method !== "HEAD" ? bytes : NO_BYTES);
  return true;
}

/**
 * @param {unknown} body
 * @param {boolean} isText
 */
function defaultType(body, isText) {
  if (isText) return typeof body === "string" ? "text/html; charset=utf-8" : "application/json; charset=utf-8";
  return body ? "application/octet-stream" : "";
}

/**
 * @param {string} type
 * @param {boolean} isText
 * @returns {string | null} Null if it takes Express's parser or its table of types.
 */
function withCharset(type, isText) {
  const match = PLAIN_TYPE.exec(type);
  if (match === null || match[1].includes("charset")) return null;
  if (match[2] !== undefined) return type;
  if (isText || TYPE_WITH_CHARSET.test(type)) return `${type}; charset=utf-8`;
  return TYPE_WITHOUT_CHARSET.test(type) ? type : null;
}

/**
 * @param {unknown} body
 * @returns {Buffer | null}
 */
function encode(body) {
  if (typeof body === "string") return Buffer.from(body);
  if (body === undefined || body === null) return NO_BYTES;
  if (ArrayBuffer.isView(body)) return Buffer.isBuffer(body) ? body : null;
  const json = JSON.stringify(body);
  return json === undefined ? null : Buffer.from(json);
}

/**
 * @param {Exchange} exchange
 * @param {string | undefined} etag
 * @param {string | undefined} lastModified
 */
function isFresh(exchange, etag, lastModified) {
  const since = exchange.header("if-modified-since");
  if (since === undefined && exchange.header("if-none-match") === undefined) return false;
  const request = {
    "if-modified-since": since,
    "if-none-match": listHeader(exchange.fields, "if-none-match"),
    "cache-control": listHeader(exchange.fields, "cache-control"),
  };
  fresh ??= library("fresh");
  return fresh?.(request, { etag, "last-modified": lastModified });
}

/**
 * @param {string[]} fields
 * @param {string} name
 */
function listHeader(fields, name) {
  return fields.filter((_, at) => at > 2 && at % 2 === 1 && fields[at - 1] === name).join(", ");
}

module.exports = { sendPlainReply };
