"use strict";

// Parses ordinary request bodies as Express would. Whatever is unusual or wrong is left to Express.

const { parsePlainForm } = require("../express/plain-form.js");
const { settings } = require("./settings.js");

/** @import { Exchange } from "../exchange.js" */

/** No parser takes this body: the function may read it as a stream. */
const UNPARSED = Symbol("unparsed");
const NEEDS_EXPRESS = Symbol("needs Express");

const PARSED_TYPE = /^\s*(?:application\/(?:json|octet-stream|x-www-form-urlencoded)|text\/)/i;
const PLAIN_TYPE =
  /^(?:application\/(json|octet-stream|x-www-form-urlencoded)|text\/[a-z]+)(?:; ?charset=(?:utf|UTF)-8)?$/;
const BYTE_ORDER_MARK = "\uFEFF";

/**
 * @param {Exchange} exchange
 * @returns {unknown} The value of `request.body`, `UNPARSED` or `NEEDS_EXPRESS`.
 */
function parsePlainBody(exchange) {
  const type = exchange.header("content-type");
  if (type === undefined || !PARSED_TYPE.test(type)) return UNPARSED;
  if (exchange.header("content-length") === undefined && exchange.header("transfer-encoding") === undefined) {
    return UNPARSED;
  }
  const { body } = exchange;
  const match = PLAIN_TYPE.exec(type);
  const isWhole = !exchange.isStreamed && body.length <= settings.bodyLimit;
  if (match === null || !isWhole || exchange.header("content-encoding") !== undefined) return NEEDS_EXPRESS;

  const subtype = match[1];
  if (subtype === "octet-stream") return body;
  const text = body.toString();
  if (text.startsWith(BYTE_ORDER_MARK)) return NEEDS_EXPRESS;
  if (subtype === undefined) return text;
  if (text === "") return {};
  try {
    return subtype === "json" ? parseJson(text) : (parsePlainForm(text) ?? NEEDS_EXPRESS);
  } catch {
    return NEEDS_EXPRESS;
  }
}

/** @param {string} text */
function parseJson(text) {
  const value = JSON.parse(text);
  return typeof value === "object" && value !== null ? value : NEEDS_EXPRESS;
}

module.exports = { NEEDS_EXPRESS, UNPARSED, parsePlainBody };
