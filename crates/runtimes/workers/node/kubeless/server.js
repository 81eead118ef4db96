"use strict";

// What Kubeless's Express 4 server does before it calls the handler. This file is slow to load.

const { app, express, sendErrorPage } = require("../express/app.js");

/** @import { Request, RequestHandler, Response } from "express" */
/** @import { KubelessCall, Site } from "./call.js" */

/** @type {WeakMap<Request, { site: Site, invoke: () => void }>} */
const routing = new WeakMap();
/** @type {WeakMap<Site, RequestHandler>} */
const readers = new WeakMap();

app.use((request, response, next) => {
  const site = routing.get(request)?.site;
  if (site === undefined) next();
  else readerFor(site)(request, response, next);
});
app.get("/healthz", (_request, response) => void response.send("OK"));
app.get("/metrics", (request, response) => {
  response.type("text/plain; version=0.0.4").send(routing.get(request)?.site.metrics.render());
});
const anyPath = app.route("*").all((request, response) => {
  allowAnyOrigin(response);
  if (request.method === "OPTIONS") allowWhatIsAsked(request, response);
  else routing.get(request)?.invoke();
});

/** @param {Site} site */
function readerFor(site) {
  const type = (/** @type {any} */ request) => !(site.streamsMultipart && request.is("multipart/*"));
  const reader = readers.get(site) ?? express.raw({ limit: site.limit, type });
  readers.set(site, reader);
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
  const { exchange, request, site } = call;
  const response = call.upgrade();
  let wasInvoked = false;
  const invoke = () => {
    // Express skips the body of a request whose caller has gone, so the handler must not see it.
    wasInvoked = !exchange.aborted;
    if (wasInvoked) next(call);
  };
  routing.set(request, { site, invoke });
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
