"use strict";

// A function that returns its result. The first segment of the path chooses what it does.

const { createHash } = require("node:crypto");
const { IncomingMessage, ServerResponse } = require("node:http");
const { Readable } = require("node:stream");
const { pipeline } = require("node:stream/promises");
const { inspect } = require("node:util");
const { createGzip } = require("node:zlib");
const express = require("express");

const FILE = require.resolve("express/package.json");

const BODIES = {
  text: "héllo ☃",
  empty: "",
  object: { a: [1, "é"], b: undefined },
  number: 0,
  boolean: false,
  null: null,
  undefined: undefined,
  buffer: Buffer.from([0, 255, 10]),
  "empty-buffer": Buffer.alloc(0),
  "typed-array": new Uint16Array([1, 258]),
  date: new Date(0),
  function: () => {},
  bigint: 1n,
  large: "é".repeat(700_000),
};

const ok = (body) => ({ status: 200, body });
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const pick = (object, names) => Object.fromEntries(names.map((name) => [name, object[name]]));
const testHeaders = (headers) => Object.entries(headers).filter(([name]) => /^x-test|cookie|refer|etag/.test(name));

const app = express();
app.use(express.json());
app.all("/app/items/:id", (request, response) => {
  response.status(201).json(pick(request, ["params", "query", "body", "path", "originalUrl"]));
});
app.use("/app/mounted", (request, response) => response.json(pick(request, ["baseUrl", "url"])));

let lastEvents;

const routes = {
  reply({ request }) {
    const { status, body, headers } = JSON.parse(request.query.with);
    return { status, body: BODIES[body], headers };
  },
  sized: ({ request }) => ok("abcdefghij".repeat(40).slice(0, request.query.size)),
  body({ request: { body } }) {
    return ok({ isBuffer: Buffer.isBuffer(body), digest: sha256(inspect(body, { maxStringLength: null })) });
  },
  async read({ request }) {
    const chunks = [];
    for await (const chunk of request) chunks.push(chunk);
    return ok(sha256(Buffer.concat(chunks)));
  },
  echo: ({ request }) => ok(request),
  light({ request }) {
    const names = ["X-Test", "Cookie", "Set-Cookie", "Referrer", "ETag", "absent"];
    return ok({
      got: names.map((name) => request.get(name)),
      ...pick(request, ["method", "url", "originalUrl", "baseUrl", "path", "query", "params", "body"]),
      headers: testHeaders(request.headers),
    });
  },
  full: ({ request }) =>
    ok({
      ...pick(request, ["protocol", "secure", "ip", "ips", "xhr", "fresh", "httpVersion", "url", "body"]),
      accepts: [request.accepts(["json", "html"]), request.acceptsLanguages(), request.is("json")],
      range: request.range(100),
      distinct: request.headersDistinct["x-test"],
      headers: testHeaders(request.headers),
    }),
  instance: ({ request }) =>
    ok([
      request instanceof IncomingMessage,
      request instanceof Readable,
      Object.prototype.isPrototypeOf.call(express.request, request),
      ["socket", "pipe", "res", "absent"].map((name) => name in request),
      request.constructor.name,
      request.res instanceof ServerResponse,
    ]),
  changed({ request }) {
    const { headers } = request;
    headers["x-test"] = "changed";
    request.url = "/other?b=2";
    const before = [request.get("x-test"), request.path, request.query];
    request.user = "someone";
    return ok([before, request.get("x-test"), request.path, request.user, request.headers === headers]);
  },
  spread: (context) => ok([Object.keys(context), { ...context }.response.req === context.request]),
  inspected: ({ request }) => ok(inspect(request).includes("IncomingMessage")),
  "bad-get": ({ request }) => ok(request.get()),
  setting({ request }) {
    request.app.set("json spaces", request.query.spaces);
    return ok({ a: 1 });
  },
  readable: () => ({ status: 202, body: Readable.from(["a", "é"]), headers: { "Content-Type": "text/csv" } }),
  mixed({ response }) {
    response.cookie("a", "1").set("X-Early", "yes").type("txt");
    return { status: 201, body: "both", headers: { "X-Late": "yes" } };
  },
  json: ({ response }) => response.status(418).json({ a: 1 }),
  cookies({ response }) {
    response.cookie("a", { b: 1 }, { httpOnly: true }).clearCookie("c").vary("Accept").sendStatus(403);
  },
  redirect: ({ response }) => response.redirect("/else where"),
  format: ({ response }) => response.format({ json: () => response.json(1) }),
  // Express would make an ETag of the file's time, which differs between two installs.
  file: ({ response }) => response.set("ETag", '"1"').sendFile(FILE, { dotfiles: "allow", lastModified: false }),
  "no-file": ({ response }) => response.sendFile("/absent"),
  "write-head"({ response }) {
    response.writeHead(207, "Fine", { "X-List": ["a", "b: c"], "X-Empty": "" }).end("68c3a9", "hex");
  },
  chunked({ response }) {
    response.set("Transfer-Encoding", "chunked").write("a");
    setImmediate(() => response.end(new Uint8Array([98])));
  },
  pipeline({ response }) {
    return pipeline(Readable.from(Array(200).fill(BODIES.large.slice(0, 20_000))), response);
  },
  gzip: ({ response }) => Readable.from(["zip"]).pipe(createGzip()).pipe(response),
  later(context) {
    setImmediate(() => context.response.send("later"));
    return {};
  },
  events({ response }) {
    const seen = [];
    response.on("finish", () => seen.push("finish", response.writableFinished));
    lastEvents = new Promise((resolve) => response.on("close", () => resolve(seen)));
    response.write("a", () => response.end("b", () => seen.push("ended")));
  },
  "last-events": async () => ok(await lastEvents),
  app: ({ request, response }) => void app(request, response),
  throw() {
    throw new Error("boom");
  },
  reject: () => Promise.reject(new Error("boom")),
  "answer-then-throw"({ response }) {
    response.send("kept");
    throw new Error("boom");
  },
};

module.exports = (context) => routes[context.request.url.split(/[/?]/)[1]](context);
