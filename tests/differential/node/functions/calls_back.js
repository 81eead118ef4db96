"use strict";

// A function that takes a callback. The path chooses what it does.

const { Readable } = require("node:stream");

const routes = {
  "/now": (_context, callback) => callback(201, "now", { "X-Test": "1" }),
  "/later": (_context, callback) => setImmediate(callback, 200, { later: true }),
  "/status-only": (_context, callback) => callback(404),
  "/readable": (_context, callback) => callback(200, Readable.from(["a", "b"])),
  "/body": ({ request }, callback) => callback(200, { body: request.body }),
  "/itself"({ response }, callback) {
    callback();
    setImmediate(() => response.send("itself"));
  },
  "/twice"(_context, callback) {
    callback(200, "first");
    callback(500, "second");
  },
  "/ignored-result"(_context, callback) {
    setImmediate(callback, 200, "called back");
    return { status: 500 };
  },
  "/bad-header": (_context, callback) => callback(200, "", { "bad name": "1" }),
  "/throw"() {
    throw new Error("boom");
  },
  "/reject": () => Promise.reject(new Error("boom")),
};

module.exports = (context, callback) => routes[context.request.path](context, callback);
