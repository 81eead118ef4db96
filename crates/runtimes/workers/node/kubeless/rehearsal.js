"use strict";

// What a pooled worker for Kubeless's convention rehearses.

const { request } = require("../warm-up.js");

const JSON_TYPE = "application/json";

const PLAIN_REQUESTS = [
  request("GET", "/"),
  request("POST", "/json?a=1", JSON_TYPE, '{"a":1}'),
  request("POST", "/", "application/x-www-form-urlencoded", "a=1"),
];
const COSTLY_REQUESTS = [
  request("GET", "/express"),
  request("POST", "/express", `${JSON_TYPE}; charset="utf-8"`, '{"a":1}'),
  request("POST", "/%20", JSON_TYPE, '{"a":1}'),
  request("GET", "/healthz"),
  request("OPTIONS", "/"),
  request("GET", "/stream"),
  request("GET", "/throw"),
];

/** @type {(convention: string, requests: Buffer[], entrypoint?: string) => import("../warm-up.js").Scene} */
const scene = (convention, requests, entrypoint = "handler.run") => ({
  convention,
  code: `${__dirname}/samples`,
  entrypoint,
  requests,
});

module.exports = {
  once: [scene("kubeless", COSTLY_REQUESTS), scene("kubeless-ce", PLAIN_REQUESTS)],
  loads: [scene("kubeless", [PLAIN_REQUESTS[0]], "mapped.run"), scene("kubeless", [PLAIN_REQUESTS[0]])],
  serving: scene("kubeless", PLAIN_REQUESTS),
};
