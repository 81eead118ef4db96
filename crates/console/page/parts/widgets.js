// The small pieces that several views share.

/** @import { Child } from "../lib/dom.js" */
import { Refusal } from "../lib/api.js";
import { h, svg, update } from "../lib/dom.js";
import { capitalized, fromNow, plain } from "../lib/format.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z";
const ICONS = {
  good: `${RING}M5.4 8.2l1.8 1.8l3.4-3.8`,
  idle: `${RING}M5.75 8h4.5`,
  busy: `${RING}M8 4.75V8l2 1.5`,
  bad: `${RING}M8 4.75v3.75M8 11v.01`,
  warning: "M8 2l6.5 11.5h-13zM8 6.5V9M8 11.25v.01",
  theme: `${RING}M8 1.75v12.5M8 5h5M8 8h6M8 11h5`,
};
/** @typedef {keyof typeof ICONS} Tone */

/** @param {Tone} name */
export function icon(name) {
  const attributes = { class: `icon ${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: ICONS[name] }));
}

/** @param {{tone: Tone, label: string}} state */
export function status({ tone, label }) {
  return h("span", { class: `status ${tone}` }, icon(tone), label);
}

/**
 * @param {Tone} tone
 * @param {Child} title
 * @param {Child[]} body
 */
export function notice(tone, title, ...body) {
  return h("div", { class: `notice ${tone}` }, icon(tone), h("div", {}, h("strong", {}, title), ...body));
}

/** The server's messages mark commands with backticks. @param {string} text */
export function prose(text) {
  const parts = capitalized(text).split("`");
  return parts.map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** @param {unknown} error */
export function failure(error) {
  if (!error) return null;
  const [first, ...rest] = (error instanceof Error ? error.message : String(error)).split("\n");
  const hint = error instanceof Refusal && error.hint;
  return notice("bad", prose(first), rest.length > 0 && output(rest.join("\n")), hint && h("p", {}, prose(hint)));
}

/** A place for the latest failure of something that is tried again and again. */
export function alarm() {
  const element = h("div", { class: "stack", role: "alert" });
  return { element, report: (/** @type {unknown} */ error) => update(element, failure(error)) };
}

/** What a program wrote. @param {string} text */
export function output(text) {
  return h("pre", { class: "output", tabindex: 0 }, plain(text).trimEnd());
}

/**
 * @param {string} title
 * @param {Child[]} body
 */
export function blank(title, ...body) {
  return h("div", { class: "blank" }, h("h2", {}, title), ...body);
}

/**
 * @param {string} title
 * @param {Child} body
 * @param {Child[]} actions
 */
export function card(title, body, ...actions) {
  return h("section", { class: "card" }, h("header", {}, h("h2", {}, title), ...actions), body);
}

/** @param {[string, Child][]} pairs */
export function facts(pairs) {
  const rows = pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", { class: "facts" }, rows);
}

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const head = h("tr", {}, ...headings.map((it) => h("th", { scope: "col" }, it)));
  const body = rows.map((cells) => h("tr", {}, ...cells.map((it) => h("td", {}, it))));
  return h("div", { class: "scroller" }, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/**
 * @param {string} label
 * @param {[string, Child][]} options By value.
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function segments(label, options, chosen, choose) {
  const buttons = options.map(([value, text]) =>
    h("button", { type: "button", "aria-pressed": String(value === chosen), onclick: () => choose(value) }, text),
  );
  return h("div", { class: "segments", role: "group", "aria-label": label }, buttons);
}

/** A link only if it is a web address. @param {string} url */
export function address(url) {
  return /^https?:\/\//.test(url) ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, url) : url;
}

/** @param {string | null} time In RFC 3339. */
export function moment(time) {
  const date = new Date(time ?? "");
  return !Number.isNaN(date.getTime()) && h("time", { title: date.toLocaleString() }, fromNow(date));
}

/** @param {Child[]} text */
export function aside(...text) {
  return h("span", { class: "aside" }, ...text);
}

/** Browsers open the clipboard only to HTTPS and loopback. @param {string} text */
export function copyButton(text) {
  /** @param {{target: HTMLElement}} event */
  const onclick = async ({ target }) => {
    await navigator.clipboard.writeText(text);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  };
  return isSecureContext && h("button", { type: "button", class: "quiet", onclick }, "Copy");
}
