// Calls the server. The session is in this origin's storage and not in a cookie, which a browser would
// also send to a function on another port.

/** @import { Named } from "../types.js" */

const SESSION = "hearth.session";

export class Refusal extends Error {
  /** @param {{message: string, hint?: string | null}} body */
  constructor({ message, hint }) {
    super(message);
    this.hint = hint;
  }
}

export function hasSession() {
  return localStorage.getItem(SESSION) !== null;
}

/** @param {string} code */
export async function logIn(code) {
  localStorage.setItem(SESSION, (await call("login", { body: { code } })).session);
}

export async function logOut() {
  // Even if the server is away, this browser forgets it.
  await call("logout", { body: {} }).then(forgetSession, forgetSession);
}

function forgetSession() {
  localStorage.removeItem(SESSION);
  dispatchEvent(new Event("loggedout"));
}

/**
 * @param {Named} workload
 * @param {string} [part]
 */
export function pathOf({ dialect, namespace, name }, part) {
  return ["workloads", dialect, namespace, name, ...(part ? [part] : [])].map(encodeURIComponent).join("/");
}

/**
 * @param {string} path
 * @param {{body?: object, signal?: AbortSignal}} options
 */
async function send(path, { body, signal }) {
  const session = localStorage.getItem(SESSION);
  const headers = { Authorization: `Bearer ${session}`, "Content-Type": "application/json" };
  const request = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal };
  const response = await fetch(`api/${path}`, request).catch(() => {
    throw new Refusal({ message: "hearth does not answer", hint: "check that it is still running" });
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== "login" && session === localStorage.getItem(SESSION)) forgetSession();
  const otherwise = { message: `the server answered with status ${response.status}` };
  throw new Refusal(await response.json().catch(() => otherwise));
}

/**
 * With a body, it is a POST.
 * @param {string} path
 * @param {{body?: object, signal?: AbortSignal}} [options]
 * @returns {Promise<any>}
 */
export async function call(path, options = {}) {
  return (await send(path, options)).json();
}

/**
 * Yields each list that arrives.
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<any[]>}
 */
export async function* stream(path, signal) {
  const reader = (await send(path, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let part; (part = (await reader?.read())?.value) !== undefined;) {
    const lines = (unfinished + part).split("\n");
    unfinished = lines.pop() ?? "";
    for (const value of lines.map((line) => JSON.parse(line))) {
      if (!Array.isArray(value)) throw new Refusal(value);
      yield value;
    }
  }
}
