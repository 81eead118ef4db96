/** @import { Summary } from "../types.js" */
/** @import { Tone } from "./widgets.js" */
import { capitalized, inWords } from "../lib/format.js";

/**
 * @param {Summary} summary
 * @param {boolean} failed
 * @returns {{tone: Tone, label: string}}
 */
export function stateOf({ ready, reason, instances }, failed) {
  if (!ready) return { tone: failed ? "bad" : "busy", label: inWords(reason) };
  return instances > 0 ? { tone: "good", label: "Running" } : { tone: "idle", label: "Idle" };
}

/** @param {Summary} summary */
export function kindOf({ dialect, kind }) {
  return `${capitalized(dialect)} ${kind}`;
}

/** @param {Summary} summary */
export function runtimeOf({ language, image }) {
  return language ?? image ?? "";
}
