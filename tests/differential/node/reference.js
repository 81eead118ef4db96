"use strict";

// Usage: node reference.js FILE. Serves a function by Fission's convention on a real Express server,
// and prints its port. It exits when its input closes.

const { Readable } = require("node:stream");
const express = require("express");

const handler = require(process.argv[2]);
const limit = process.env.BODY_PARSER_LIMIT || "1mb";

const app = express();
app.use(
  express.urlencoded({ extended: false, limit }),
  express.json({ limit }),
  express.raw({ limit }),
  express.text({ type: "text/*", limit }),
);
app.use(async (request, response) => {
  function answer(status, body, headers) {
    if (!status) return;
    Object.entries(headers || {}).forEach(([name, value]) => response.set(name, value));
    response.status(status);
    if (body instanceof Readable) body.pipe(response);
    else response.send(body);
  }

  try {
    if (handler.length >= 2) {
      await handler({ request, response }, answer);
    } else {
      const result = await (handler.length === 0 ? handler() : handler({ request, response }));
      if (result !== response) answer(result?.status, result?.body, result?.headers);
    }
  } catch {
    if (!response.headersSent) response.writeHead(500, { "Content-Length": 27 }).end('{"reason":"function_error"}');
  }
});

const server = app.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
