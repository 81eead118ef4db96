"use strict";

// In a pod, starts workers and builds for the agent, which is in another container.
//
// docs/worker-protocol.md has the orders. This also runs on a Node.js that is too old for the worker,
// so that the agent can say so: hence no `node:` in the names of modules, and no `?.`.

const { spawn } = require("child_process");
const { once } = require("events");
const fs = require("fs");
const net = require("net");
const { signals } = require("os").constants;
const { createInterface } = require("readline");

const RUN = `${__dirname}/../run`;
const RETRY_MS = 20;
const CANNOT_RUN = 127;
// Of cgroup v2 and v1.
const MEMORY_EVENTS = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];

/** @typedef {{ command: string[], env: Record<string, string>, directory: string, isWorker: boolean }} Start */
/** @typedef {{ code?: number | null, signal?: number | null }} End */

let child = 0;
let isStopping = false;

/** One connection is one process, which ends with it. */
function attend() {
  const kills = memoryKills();
  const agent = net.connect(`${RUN}/orders`);
  /** @type {Promise<unknown>} */
  let ended = Promise.resolve();
  const { versions, execPath, env } = process;
  agent.write(line({ version: versions.node, executable: execPath, variant: "any", packages: [], env }));
  agent.on("error", ignore).on("close", async () => {
    killTheRest();
    await ended;
    if (isStopping || fs.existsSync(`${RUN}/../ended`)) process.exit(0);
    setTimeout(attend, agent.bytesRead > 0 ? 0 : RETRY_MS);
  });
  createInterface({ input: agent })
    .on("error", ignore)
    .on("line", (text) => {
      const order = JSON.parse(text);
      if (order.start) {
        ended = run(order.start, agent).then(
          (end) => agent.end(line({ ...end, outOfMemory: memoryKills() > kills }), () => agent.destroy()),
          () => agent.destroy(),
        );
      } else if (order.signal) kill(child, order.signal);
      else process.stdout.write(order.print, "latin1");
    });
}

/**
 * @param {Start} order
 * @param {net.Socket} agent
 * @returns {Promise<End>}
 */
async function run({ command: [program, ...words], env, directory, isWorker }, agent) {
  const frames = isWorker ? net.connect(`${RUN}/frames`) : null;
  if (frames) await once(frames, "connect");
  const { O_RDONLY, O_RDWR, O_NONBLOCK } = fs.constants;
  // For writing alone, this would wait for ever if the agent had gone.
  const output = fs.openSync(`${RUN}/output`, O_RDWR);
  const tickets = frames ? [fs.openSync(`${RUN}/tickets`, O_RDONLY | O_NONBLOCK)] : [];
  try {
    if (agent.destroyed) return {};
    const started = spawn(program, words, {
      env,
      cwd: fs.existsSync(directory) ? directory : undefined,
      detached: true,
      stdio: ["ignore", output, output, ...(frames ? [frames] : []), ...tickets],
    });
    child = started.pid || 0;
    if (frames) frames.destroy();
    const [code, signal] = await once(started, "exit");
    return { code, signal: signal && signals[/** @type {NodeJS.Signals} */ (signal)] };
  } catch (error) {
    fs.writeSync(output, `cannot run ${program}: ${/** @type {Error} */ (error).message}\n`);
    return { code: CANNOT_RUN };
  } finally {
    killTheRest();
    child = 0;
    if (frames) frames.destroy();
    for (const fd of [output, ...tickets]) fs.closeSync(fd);
  }
}

function killTheRest() {
  // Only process 1 knows that all others are this container's.
  if (child !== 0) kill(process.pid === 1 ? -1 : -child, signals.SIGKILL);
}

/**
 * @param {number} pid
 * @param {number} signal
 */
function kill(pid, signal) {
  try {
    if (pid !== 0) process.kill(pid, signal);
  } catch {
    // It has gone already.
  }
}

function memoryKills() {
  const path = MEMORY_EVENTS.find((it) => fs.existsSync(it));
  const count = path && /^oom_kill (\d+)/m.exec(fs.readFileSync(path, "utf8"));
  return count ? Number(count[1]) : 0;
}

/** @param {object} message */
function line(message) {
  return `${JSON.stringify(message)}\n`;
}

function ignore() {}

process.removeAllListeners("SIGTERM").on("SIGTERM", () => {
  if (child === 0) process.exit(0);
  isStopping = true;
  kill(child, signals.SIGTERM);
});
attend();
