"use strict";

// What Kubeless's Express 4 server does before it calls the handler. This file is slow to load.

const { app, express, sendErrorPage } = require("../express/app.js");

/** @import { Request, RequestHandler, Response } from "express" */
/** @import { BodyRules, KubelessCall } from "./call.js" */

/** @type {WeakMap<Request, { rules: BodyRules, invoke: () => void }>} */
const routing = new WeakMap();
/** @type {WeakMap<BodyRules, RequestHandler>} */
const readers = new WeakMap();

app.use((request, response, next) => {
  const rules = routing.get(request)?.rules;
  if (rules === undefined) next();
  else readerFor(rules)(request, response, next);
});
app.get("/healthz", (_request, response) => void response.send("OK"));
const anyPath = app.route("*").all((request, response) => {
  allowAnyOrigin(response);
  if (request.method === "OPTIONS") allowWhatIsAsked(request, response);
  else routing.get(request)?.invoke();
});

/** @param {BodyRules} rules */
function readerFor(rules) {
  const type = (/** @type {any} */ request) => !(rules.streamsMultipart && request.is("multipart/*"));
  const reader = readers.get(rules) ?? express.raw({ limit: rules.limit, type });
  readers.set(rules, reader);
  return reader;
}

/** @param {Response} response */
function allowAnyOrigin(response) {
  response.setHeader("Access-Control-Allow-Origin", "*");
}

/**
 * @param {Request} request
 * @param {Response} response
 */
function allowWhatIsAsked(request, response) {
  const [method, headers] = ["method", "headers"].map((it) => request.get(`access-control-request-${it}`));
  if (method !== undefined) response.setHeader("Access-Control-Allow-Methods", method);
  if (headers !== undefined) response.setHeader("Access-Control-Allow-Headers", headers);
  response.end();
}

/**
 * @param {KubelessCall} call
 * @param {(call: KubelessCall) => void} next Not called if the server answers by itself.
 */
function route(call, next) {
  const { exchange, request, rules } = call;
  const response = call.upgrade();
  let wasInvoked = false;
  const invoke = () => {
    // Express skips the body of a request whose caller has gone, so the handler must not see it.
    wasInvoked = !exchange.aborted;
    if (wasInvoked) next(call);
  };
  routing.set(request, { rules, invoke });
  response.on("close", () => wasInvoked || exchange.leaveUnattended());
  app(request, response, (/** @type {unknown} */ error) => sendErrorPage(request, response, error));
}

/**
 * Does for a call that has passed Express by what `route` would have done.
 *
 * @param {KubelessCall} call
 * @param {Response} response
 */
function catchUp(call, response) {
  call.request.query = call.query ?? app.get("query parser fn")(call.queryText());
  call.request.route = anyPath;
  allowAnyOrigin(response);
}

module.exports = { catchUp, route };
