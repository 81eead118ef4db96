"use strict";

// A function's request until it needs to be more. It has the members that most functions read. Touching
// any other turns this same object into a real Express request, which is many times costlier.

const querystring = require("node:querystring");

/** @import { Call } from "./call.js" */

const CALL = Symbol("call");
/** Express splits such a URL at its first `?`, and gives any other to a full parser. */
const SIMPLE_URL = /^\/[!"$-~]*$/;

class LightRequest {
  // Declared, so that assigning them does not reach the trap below.
  [CALL] = /** @type {Call} */ (/** @type {unknown} */ (null));
  method;
  url;
  originalUrl;
  baseUrl = "";
  params = {};
  /** @type {unknown} */
  body;

  /** @param {Call} call */
  constructor(call) {
    const { fields } = call.exchange;
    this[CALL] = call;
    this.method = fields[0];
    this.url = this.originalUrl = fields[1];
  }

  /** @returns {Record<string, any>} */
  get headers() {
    const call = this[CALL];
    return (call.headers ??= simpleHeaders(call.exchange.fields)) ?? upgraded(call).headers;
  }

  set headers(headers) {
    upgraded(this[CALL]).headers = headers;
  }

  /** @param {string} name */
  get(name) {
    const call = this[CALL];
    if (typeof name !== "string" || name === "") return upgraded(call).get(name);
    const key = name.toLowerCase();
    if (key === "referer" || key === "referrer") return this.headers.referrer || this.headers.referer;
    if (call.headers !== undefined || key === "set-cookie") return this.headers[key];

    const { fields } = call.exchange;
    let value;
    for (let at = 2; at < fields.length; at += 2) {
      if (fields[at] !== key) continue;
      if (value !== undefined) return this.headers[key];
      value = fields[at + 1];
    }
    return value;
  }

  /** @param {string} name */
  header(name) {
    return this.get(name);
  }

  /** @returns {string} */
  get path() {
    const { url } = this;
    if (!SIMPLE_URL.test(url)) return upgraded(this[CALL]).path;
    const mark = url.indexOf("?");
    return mark === -1 ? url : url.slice(0, mark);
  }

  /** @returns {object} */
  get query() {
    const { url } = this;
    if (!SIMPLE_URL.test(url)) return upgraded(this[CALL]).query;
    const mark = url.indexOf("?");
    return querystring.parse(mark === -1 ? "" : url.slice(mark + 1));
  }
}

/**
 * @param {string[]} fields
 * @returns {Record<string, string> | undefined} Nothing if Node.js's rules for merging values apply.
 */
function simpleHeaders(fields) {
  /** @type {Record<string, string>} */
  const headers = {};
  for (let at = 2; at < fields.length; at += 2) {
    const name = fields[at];
    if (headers[name] !== undefined || name === "set-cookie") return undefined;
    headers[name] = fields[at + 1];
  }
  return headers;
}

/** @param {Call} call */
function upgraded(call) {
  call.upgrade();
  return call.request;
}

/** @type {object | undefined} */
let specimen;

/** A real request, for the questions that do not say which request they are about. */
function realRequest() {
  return (specimen ??= require("./app.js").blankRequest());
}

/** @type {ProxyHandler<object>} */
const upgradeOnUse = {
  get(target, key, receiver) {
    if (key === CALL) return undefined;
    return Reflect.get(receiver[CALL] ? upgraded(receiver[CALL]) : target, key, receiver);
  },
  set(target, key, value, receiver) {
    return Reflect.set(receiver[CALL] ? upgraded(receiver[CALL]) : target, key, value, receiver);
  },
  has: (_, key) => key in realRequest(),
  getPrototypeOf: () => Object.getPrototypeOf(realRequest()),
};

Reflect.deleteProperty(LightRequest.prototype, "constructor");
Object.setPrototypeOf(LightRequest.prototype, new Proxy({}, upgradeOnUse));

module.exports = { CALL, LightRequest, upgraded };
