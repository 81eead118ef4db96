"use strict";

// Handlers for both servers. With `run`, the header X-Case chooses what is done.

const { IncomingMessage } = require("node:http");
const { Readable } = require("node:stream");
const { pipeline } = require("node:stream/promises");
const { inspect } = require("node:util");

const shown = (value) => inspect(value, { maxStringLength: 100, depth: 5 });

const cases = {
  text: () => "héllo",
  empty: () => "",
  large: () => "x".repeat(600_000),
  "large-object": () => ["x".repeat(600_000)],
  object: async () => ({ statusCode: 404, body: "é" }),
  null: () => null,
  undefined() {},
  buffer: () => Buffer.from("ab"),
  number: () => 0,
  boolean: () => false,
  function: () => () => {},
  "no-json": () => ({ toJSON() {} }),
  thenable: () => ({ then: (resolve) => resolve("later") }),

  bigint: () => 1n,
  circular: (request, extensions) => extensions,
  throw() {
    throw new Error("boom");
  },
  reject: () => Promise.reject(new Error("boom")),

  light: (request) =>
    shown(["method", "url", "originalUrl", "baseUrl", "path", "params", "query", "headers", "body"].map((it) => request[it])),
  full: (request) => shown([request.hostname, request.accepts("json"), request.route.path, request.params, request.query]),
  instance: (request, extensions) => [request instanceof IncomingMessage, extensions.response.req === request],
  changed(request, extensions) {
    request.query.added = "1";
    request.headers.added = "2";
    request.body = "3";
    return [request.param("added"), request.get("added"), extensions.response.req.body];
  },
  replaced(request) {
    request.query = { a: "new" };
    return request.query;
  },
  spread: (request, extensions) => Object.keys({ ...extensions }),
  status(request, { response }) {
    response.status(403).set("X-Why", "no").cookie("a", "1").cookie("b", "2");
    return "forbidden";
  },
  typed(request, { response }) {
    response.type("application/problem+json").removeHeader("Access-Control-Allow-Origin");
    return { a: 1 };
  },
  "no-content"(request, { response }) {
    response.statusCode = 204;
    return { a: 1 };
  },
  sent: (request, { response }) => response.status(201).send("<p>"),
  "sent-then-throw"(request, { response }) {
    response.status(202).end("stands");
    throw new Error("too late");
  },
  redirect: (request, { response }) => response.redirect("/there"),
  "write-head"(request, { response }) {
    response.writeHead(418, { "X-A": "1" }).write("a");
    return "b";
  },
  piped: (request, { response }) => pipeline(Readable.from(["a", "b".repeat(600_000)]), response),
  file: (request, { response }) => new Promise((resolve) => response.sendFile(__filename, resolve)),
  async read(request) {
    let length = 0;
    for await (const chunk of request) length += chunk.length;
    return length;
  },
  setting: (request) => void request.app.set("json spaces", 2),
};

exports.run = ({ extensions }) => cases[extensions.request.get("x-case")](extensions.request, extensions);

exports.describe = (event, context) => {
  const { extensions, ...rest } = { ...event };
  const extras = Object.entries(extensions ?? {}).map(([name, it]) => (typeof it === "object" ? name : [name, it]));
  return shown([rest, extras, context]);
};
