"use strict";

// The function that a pooled worker rehearses with. The path chooses what it does.

/** @param {{ request: import("express").Request, response: import("express").Response }} context */
module.exports = async (context) => {
  const { request } = context;
  switch (request.path) {
    case "/json":
      return {
        status: 200,
        body: { body: request.body, query: request.query, headers: request.headers },
        headers: { "Content-Type": "application/json", "X-Sample": "1" },
      };
    case "/express":
      context.response.status(200).json({ accepts: request.accepts("json"), body: request.body });
      return undefined;
    case "/stream":
      context.response.type("text").write("a");
      context.response.end("b");
      return undefined;
    case "/throw":
      throw new Error("rehearsal");
    default:
      return { status: 200, body: `hello ${request.get("x-name")}` };
  }
};
