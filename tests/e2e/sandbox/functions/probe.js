// Does what a test asks from inside a sandbox, and reports the result or the error. probe.py is its twin.
"use strict";

const childProcess = require("node:child_process");
const crypto = require("node:crypto");
const dns = require("node:dns/promises");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const https = require("node:https");
const { setTimeout: sleep } = require("node:timers/promises");
const { Worker } = require("node:worker_threads");

const TIMEOUT_MS = 20_000;
const TEXT_SHOWN = 1000;

const sha256 = (bytes) => crypto.createHash("sha256").update(bytes).digest("hex");

async function detach(title) {
  const child = childProcess.spawn("sleep", ["600"], { argv0: title, detached: true, stdio: "inherit" });
  await once(child, "spawn");
}

async function listen(text) {
  const server = http.createServer((_request, response) => response.end(text)).listen(0, "0.0.0.0");
  await once(server, "listening");
  return server.address().port;
}

async function fetch(url, { ca, unverified, upload = 0 }) {
  const sent = crypto.randomBytes(upload);
  const request = (url.startsWith("https:") ? https : http).request(url, {
    method: upload ? "POST" : "GET",
    agent: false,
    ca: ca && fs.readFileSync(ca),
    rejectUnauthorized: !unverified,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const [response] = await once(request.end(sent), "response");
  const body = Buffer.concat(await response.toArray());
  const text = body.toString("utf8", 0, TEXT_SHOWN);
  return { status: response.statusCode, text, sent: sha256(sent), received: sha256(body) };
}

async function negateInThread(number) {
  const code = `require("node:worker_threads").parentPort.postMessage(-${number})`;
  const [result] = await once(new Worker(code, { eval: true }), "message");
  return result;
}

async function negateInProcess(number) {
  const code = `process.send(-${number}, () => process.disconnect())`;
  const child = childProcess.spawn(process.execPath, ["-e", code], { stdio: [0, 1, 2, "ipc"] });
  const [result] = await once(child, "message");
  return result;
}

async function holdMemory(mebibytes, seconds) {
  const held = Buffer.alloc(mebibytes << 20, "x");
  await sleep(seconds * 1000);
  return held.length >> 20;
}

function compute(seconds) {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < seconds * 1e6);
}

const ACTIONS = {
  read: (path) => fs.readFileSync(path, "utf8"),
  write: fs.writeFileSync,
  list: fs.readdirSync,
  link: fs.readlinkSync,
  signal: process.kill,
  environment: () => process.env,
  code_path: () => __filename,
  resolve: async (name) => (await dns.lookup(name)).address,
  negate_in_thread: negateInThread,
  negate_in_process: negateInProcess,
  run: (program, ...words) => childProcess.execFileSync(program, words, { encoding: "utf8" }),
  detach,
  listen,
  fetch,
  hold_memory: holdMemory,
  compute,
};

module.exports = async ({ request }) => {
  const [action, ...words] = request.body;
  try {
    return { status: 200, body: { value: (await ACTIONS[action](...words)) ?? null } };
  } catch (error) {
    return { status: 200, body: { error: error.code ?? error.message } };
  }
};
