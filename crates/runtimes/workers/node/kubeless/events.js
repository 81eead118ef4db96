"use strict";

// A handler's first argument, made from a request whose body has been read.

const { RequestAndResponse } = require("../express/call.js");

/** @import { Request } from "express" */
/** @import { Call } from "../express/call.js" */

const PLAIN_JSON = /^application\/json(?:; ?charset=[\w-]+)?$/i;
const MAY_BE_JSON = /json/i;
const EXTENSION_PREFIX = "ce-x-";

/** @param {Call} call */
function standardEvent(call) {
  const { request } = call;
  const { body } = request;
  let data = body;
  if (body.length > 0) data = isJson(request) ? parseJson(body) : body.toString();
  return {
    "event-type": request.get("event-type"),
    "event-id": request.get("event-id"),
    "event-time": request.get("event-time"),
    "event-namespace": request.get("event-namespace"),
    data,
    extensions: new RequestAndResponse(call),
  };
}

/** @param {Request} request */
function isJson(request) {
  const type = request.get("content-type") ?? "";
  return PLAIN_JSON.test(type) || (MAY_BE_JSON.test(type) && Boolean(request.is("application/json")));
}

/**
 * As CloudEvents 0.1 has it.
 *
 * @param {Call} call
 */
function cloudEvent(call) {
  const { request } = call;
  const { body } = request;
  const extensions = new RequestAndResponse(call);
  // Kubeless gives such an event no way to set a status. Hidden, the way does not change what is printed or returned.
  if (!(body.length > 0)) {
    return Object.defineProperty({ data: {} }, "extensions", { value: extensions, writable: true, configurable: true });
  }

  const contentType = request.get("content-type");
  const type = (contentType ?? "").split(";", 1)[0].trim().toLowerCase();
  if (type.startsWith("application/cloudevents")) {
    if (type.endsWith("+json")) return parseJson(body);
    throw new TypeError(`the content type ${type} is not supported; send application/cloudevents+json`);
  }
  for (const [header, value] of Object.entries(request.headers)) {
    const name = header.slice(EXTENSION_PREFIX.length);
    if (header.startsWith(EXTENSION_PREFIX) && !(name in extensions)) Reflect.set(extensions, name, value);
  }
  return {
    eventType: request.get("ce-eventtype"),
    eventTypeVersion: request.get("ce-eventtypeversion"),
    eventID: request.get("ce-eventid"),
    eventTime: request.get("ce-eventtime"),
    source: request.get("ce-eventsource"),
    schemaURL: request.get("ce-schemaurl"),
    cloudEventsVersion: request.get("ce-cloudeventsversion"),
    contentType,
    extensions,
    data: type === "application/json" || type.endsWith("+json") ? parseJson(body) : body.toString(),
  };
}

/** @param {Buffer} body */
function parseJson(body) {
  try {
    return JSON.parse(body.toString());
  } catch (error) {
    const detail = /** @type {Error} */ (error).message;
    throw new TypeError(`the request's body is not the JSON that its content type promises: ${detail}`);
  }
}

module.exports = { cloudEvent, standardEvent };
