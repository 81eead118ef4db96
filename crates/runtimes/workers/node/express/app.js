"use strict";

// The application that real requests belong to, in the version that the libraries have. This file is slow to load.

const { IncomingMessage } = require("node:http");
const { Messages } = require("../http/messages.js");
const { library } = require("../libraries.js");
const { logError } = require("../log.js");
const { appState } = require("./call.js");

/** @import { Request, Response } from "express" */
/** @import { Exchange } from "../exchange.js" */

/** @type {typeof import("express")} */
const express = library("express");
const finalhandler = library("finalhandler");

const app = express();
const setOnApp = app.set;
app.set = /** @type {any} */ (
  (/** @type {[string, unknown]} */ ...args) => {
    if (args.length > 1) appState.wasChanged = true;
    return setOnApp.apply(app, args);
  }
);

appState.onEnvironment = () => {
  app.settings.env = process.env.NODE_ENV || "development";
  // A function that requires `debug` gets the copy that Express loaded.
  if (process.env.DEBUG) library("debug").enable(process.env.DEBUG);
};

/**
 * Turns a light request into an Express request.
 *
 * @param {Exchange} exchange
 * @param {Request} request
 * @param {boolean} bodyWasRead
 * @returns {Response}
 */
function attach(exchange, request, bodyWasRead) {
  const { response } = new Messages(exchange, request, app, bodyWasRead);
  if (app.settings["x-powered-by"]) response.setHeader("X-Powered-By", "Express");
  response.locals = Object.create(null);
  request.res = response;
  request.next = (/** @type {unknown} */ error) => sendErrorPage(request, response, error);
  if (bodyWasRead) markParsed(request);
  return response;
}

/** @returns {object} An Express request that belongs to no exchange. */
function blankRequest() {
  const request = Object.create(app.request);
  Reflect.apply(IncomingMessage, request, []);
  return Object.assign(request, { res: undefined, next: undefined });
}

/**
 * Tells the parsers of an Express 4 application inside the function not to read the body again.
 *
 * @param {any} request
 */
function markParsed(request) {
  request._body = true;
}

/**
 * Express's page for an error, or for 404 if there is none. The stack goes to the log, not the caller.
 *
 * @param {Request} request
 * @param {Response} response
 * @param {unknown} error
 */
function sendErrorPage(request, response, error) {
  if (error) logError("Express refused a request:", error);
  finalhandler(request, response, { env: "production" })(error);
}

module.exports = { app, attach, blankRequest, express, markParsed, sendErrorPage };
