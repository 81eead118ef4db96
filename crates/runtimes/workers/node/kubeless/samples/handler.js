"use strict";

// The function that a pooled worker rehearses with. The path chooses what it does.

/** @typedef {{ request: import("express").Request, response: import("express").Response }} Extensions */

/** @param {{ data: unknown, extensions: Extensions }} event */
module.exports.run = async ({ data, extensions }) => {
  const { request } = extensions;
  switch (request.path) {
    case "/json":
      return { data, query: request.query, headers: request.headers };
    case "/express":
      extensions.response.status(201).set("X-Sample", "1");
      return { accepts: request.accepts("json"), data };
    case "/stream":
      extensions.response.type("text").write("a");
      return "b";
    case "/throw":
      throw new Error("rehearsal");
    default:
      return `hello ${request.get("x-name")}`;
  }
};
