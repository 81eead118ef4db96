"use strict";

// Express 5's body parsers, set up as in Fission's server. This file is slow to load.

const { express, markParsed, sendErrorPage } = require("../express/app.js");
const { settings } = require("./settings.js");

/** @import { Request, RequestHandler, Response } from "express" */

/** @type {{ limit: number, chain: RequestHandler[] } | undefined} */
let parsers;

/**
 * @param {Request} request
 * @param {Response} response
 * @param {(accepted: boolean) => void} done If the body is refused, Express answers.
 */
function parseBody(request, response, done) {
  const chain = parserChain();
  let step = 0;
  const next = (/** @type {unknown} */ error = undefined) => {
    if (error) {
      sendErrorPage(request, response, error);
      done(false);
    } else if (step < chain.length) {
      chain[step++](request, response, next);
    } else {
      if (request.body !== undefined) markParsed(request);
      done(true);
    }
  };
  next();
}

function parserChain() {
  const limit = settings.bodyLimit;
  if (parsers?.limit !== limit) {
    const chain = [
      express.urlencoded({ extended: false, limit }),
      express.json({ limit }),
      express.raw({ limit }),
      express.text({ type: "text/*", limit }),
    ];
    parsers = { limit, chain };
  }
  return parsers.chain;
}

module.exports = { parseBody };
