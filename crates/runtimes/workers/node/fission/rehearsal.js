"use strict";

// What a pooled worker for Fission's convention rehearses.

const { request } = require("../warm-up.js");

const SAMPLES = `${__dirname}/samples`;

const PLAIN_REQUESTS = [
  request("GET", "/"),
  request("POST", "/json?a=1", "application/json", '{"a":1}'),
  request("POST", "/json", "application/x-www-form-urlencoded", "a=1"),
];
const COSTLY_REQUESTS = [
  request("GET", "/express"),
  request("POST", "/express", 'application/json; charset="utf-8"', '{"a":1}'),
  request("GET", "/stream"),
  request("GET", "/throw"),
];

/** @type {(code: string, entrypoint: string, requests?: Buffer[]) => import("../warm-up.js").Scene} */
const scene = (code, entrypoint, requests = [PLAIN_REQUESTS[0]]) => ({
  convention: "fission",
  code,
  entrypoint,
  requests,
});

module.exports = {
  once: [
    scene(SAMPLES, "", COSTLY_REQUESTS),
    // Older versions load an ES module through a thread, too much to keep in every pooled worker.
    ...(process.features.require_module ? [scene(SAMPLES, "module.handler")] : []),
  ],
  loads: [scene(SAMPLES, ""), scene(`${SAMPLES}/index.js`, "")],
  serving: scene(SAMPLES, "index", PLAIN_REQUESTS),
};
