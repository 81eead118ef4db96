/** @import { Answer, Named, TabContext } from "../types.js" */
import { call, pathOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, duration, inWords } from "../lib/format.js";
import { turns } from "../lib/poll.js";
import { linkTo } from "../lib/route.js";
import { aside, blank, card, facts, failure, notice, output, status } from "../parts/widgets.js";

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

/** By workload, so that a look at the log loses nothing. Never stored, as it may hold credentials. */
const drafts = new Map();
addEventListener("loggedout", () => drafts.clear());

/** @param {TabContext} context */
export function invokeTab({ workload }) {
  const link = linkTo(workload);
  if (!drafts.has(link)) drafts.set(link, invoker(workload));
  return drafts.get(link);
}

/** @param {Named} workload */
function invoker(workload) {
  const nextTurn = turns();
  const method = h("select", { "aria-label": "Method" }, ...METHODS.map((it) => h("option", {}, it)));
  const path = h("input", { "aria-label": "Path", placeholder: "/path?query", spellcheck: "false" });
  const headers = h("textarea", { rows: 3, placeholder: "Name: value", spellcheck: "false" });
  const data = h("textarea", { rows: 10, placeholder: "JSON or text", spellcheck: "false" });
  const reply = h("div", { class: "stack", "aria-live": "polite" });
  data.oninput = () => {
    if (data.value && method.value === "GET") method.value = "POST";
  };

  /** @param {string} text */
  function wait(text) {
    reply.replaceChildren(card("Reply", h("div", { class: "blank" }, text)));
  }

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    const signal = nextTurn();
    const lines = headers.value.split("\n").filter((it) => it.trim());
    const body = { method: method.value, path: path.value, headers: lines, data: data.value || null };
    wait("Waiting for the reply…");
    const shown = await call(pathOf(workload, "invoke"), { body, signal }).then(
      (answer) => replyOf(workload, answer),
      (error) => [failure(error) ?? ""],
    );
    if (!signal.aborted) reply.replaceChildren(...shown);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    // Some browsers would submit from a one-line field too, and so send twice.
    event.preventDefault();
    form.requestSubmit();
  }

  const form = h(
    "form",
    { class: "stack request", onsubmit, onkeydown },
    h("div", { class: "toolbar" }, method, path, h("button", { class: "primary" }, "Send")),
    h("label", {}, "Headers", headers),
    h("label", {}, "Body", data),
  );
  wait("The request goes to the workload by name, so it needs no route.");
  return h("div", { class: "columns" }, card("Request", form, aside("Ctrl+Enter sends")), reply);
}

/**
 * @param {Named} workload
 * @param {Answer} answer
 */
function replyOf(workload, answer) {
  const { reason, request, headers, body } = answer;
  const tone = answer.status < 400 ? "good" : answer.status < 500 ? "warning" : "bad";
  const content = body ? output(indented(body)) : blank(body === null ? "The body is not text" : "The body is empty");
  const main = card(
    "Reply",
    content,
    status({ tone, label: `${answer.status} ${answer.statusText ?? ""}` }),
    aside(`${duration(answer.milliseconds)} · ${reason ? inWords(reason) : bytes(answer.bytes)}`),
    request && h("a", { href: linkTo(workload, "logs", { request }) }, "See its log"),
  );
  const warnings = answer.warnings.map((it) => notice("warning", it));
  return [...warnings, main, ...(headers.length ? [card("Headers", facts(headers))] : [])];
}

/** Only if that loses nothing, such as a long number's last digits. @param {string} text */
function indented(text) {
  try {
    const value = JSON.parse(text);
    const bare = (/** @type {string} */ json) => json.replace(/\s/g, "");
    return bare(JSON.stringify(value)) === bare(text) ? JSON.stringify(value, null, 2) : text;
  } catch {
    return text;
  }
}
