// Does what its path asks, or else describes the request. probe.py is its twin.
"use strict";

const { execFileSync } = require("child_process");
const crypto = require("crypto");
const { once } = require("events");
const fs = require("fs");
const net = require("net");
const { Readable } = require("stream");
const timers = require("timers/promises");

const VERSION = "first";
const INSTANCE = crypto.randomUUID();
const MEBIBYTE = 1 << 20;

const answer = (fields) => ({ status: 200, body: { instance: INSTANCE, version: VERSION, ...fields } });
const stream = (chunks, headers) => ({ status: 200, body: Readable.from(chunks, { objectMode: false }), headers });
const describe = (_query, { method, url, headers }) => answer({ method, url, headers });

async function waitAtGate({ host, port, gate }) {
  const connection = net.connect(Number(port), host).resume();
  connection.write(`${gate} ${INSTANCE}\n`);
  await once(connection, "close");
}

async function* mebibytes(count) {
  for (let number = 0; number < count; number++) {
    console.log(`producing ${number}`);
    yield Buffer.alloc(MEBIBYTE, number % 256);
  }
}

async function* gatedEvents(query) {
  for (let number = 0; number < 3; number++) {
    yield `data: ${number}\n\n`;
    await waitAtGate(query);
  }
  if (query.fail) ACTIONS["/throw"]();
}

async function* endlessTicks() {
  try {
    for (let number = 0; ; number++) {
      yield `${number}\n`;
      await timers.setTimeout(10);
    }
  } finally {
    console.log("the stream was closed");
  }
}

const ACTIONS = {
  "/allocate"(query) {
    const held = Array.from({ length: Number(query.mebibytes) }, () => Buffer.alloc(MEBIBYTE, "x"));
    return answer({ mebibytes: held.length });
  },
  // Like /hold, but the event loop waits too.
  "/block"({ host, port, gate }) {
    execFileSync("bash", ["-c", `exec 3<>/dev/tcp/${host}/${port}; echo ${gate} ${INSTANCE} >&3; cat <&3`]);
    return answer({});
  },
  async "/call"({ url }) {
    const reply = await fetch(url);
    return answer({ status: reply.status, body: await reply.text() });
  },
  async "/digest"(query, request) {
    if (query.gate) await waitAtGate(query);
    const total = crypto.createHash("sha256");
    for await (const chunk of request) total.update(chunk);
    return answer({ sha256: total.digest("hex") });
  },
  "/download": (query) => stream(mebibytes(Number(query.mebibytes))),
  "/env": () => answer({ env: process.env }),
  "/events": (query) => stream(gatedEvents(query), { "Content-Type": "text/event-stream" }),
  "/exit": () => process.exit(7),
  "/file": ({ path }) => answer({ content: fs.existsSync(path) ? fs.readFileSync(path, "utf8") : null }),
  "/hold": (query) => waitAtGate(query).then(answer),
  async "/recurse"({ url, depth }) {
    if (depth === "0") return answer({ depth: 0 });
    const inner = await fetch(`${url}?${new URLSearchParams({ url, depth: depth - 1 })}`);
    return answer({ depth: (await inner.json()).depth + 1 });
  },
  "/say": ({ text }) => answer(console.log(text)),
  async "/sleep"({ seconds }) {
    const began = Date.now() / 1000;
    await timers.setTimeout(seconds * 1000);
    return answer({ began, ended: Date.now() / 1000 });
  },
  "/spin"() {
    for (;;);
  },
  "/status": ({ code }) => ({ status: Number(code), body: "my own words", headers: { "X-Own": "yes" } }),
  "/throw"() {
    throw new Error("a private particular");
  },
  "/ticks": () => stream(endlessTicks()),
};

module.exports = async ({ request }) => (ACTIONS[request.path] ?? describe)(request.query, request);
