"use strict";

// Sets up the process and connects it to hearth.

const { readSync } = require("node:fs");
const { Connection } = require("./connection.js");
const { locateLibraries } = require("./libraries.js");
const { logError, prepareOutput } = require("./log.js");
const { Worker } = require("./worker.js");

// Node.js marks the descriptors that it inherits close-on-exec, so child processes get neither.
const FRAMES_FD = 3;
const TICKETS_FD = 4;

const ticket = new Uint8Array(1);

function takeTicket() {
  try {
    return readSync(TICKETS_FD, ticket, 0, 1, null) === 1;
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code === "EAGAIN") return false;
    throw error;
  }
}

function serve() {
  process.on("uncaughtException", (error) => logError("Uncaught", error));
  const conventions = isForKubeless ? ["kubeless", "kubeless-ce"] : ["fission"];
  new Worker(Connection.over(FRAMES_FD, () => process.exit(0)), takeTicket, conventions).announce();
}

// Functions that parse their command line must not find the worker's.
const [libraries, ...flags] = process.argv.splice(2);
const isForKubeless = flags.includes("--kubeless");
locateLibraries(libraries);
prepareOutput();
// Exiting a turn later lets the function's own listeners run.
process.on("SIGTERM", () => setImmediate(() => process.exit(0)));

if (flags.includes("--warm")) {
  const script = isForKubeless ? require("./kubeless/rehearsal.js") : require("./fission/rehearsal.js");
  require("./warm-up.js").warmUp(script).then(serve);
} else {
  serve();
}
