// Shows a log's last lines, and follows its end unless the reader has scrolled away or marked something.

/** @import { Child } from "../lib/dom.js" */
/** @import { LogLine } from "../types.js" */
import { h, update } from "../lib/dom.js";
import { count, instant, plain } from "../lib/format.js";

const MAX_LINES = 1000;
const ALARMING = /^Traceback \(|^panic: |^\w*(Error|Exception)\b|\b(ERROR|FATAL|CRITICAL)\b|"level": ?"(error|fatal)"/;
const WARY = /\bWARN(ING)?\b|"level": ?"warn(ing)?"/;

/** @param {(request: string) => void} [chooseRequest] */
export function logPane(chooseRequest) {
  /** @type {LogLine[]} */
  let waiting = [];
  let [arrived, frame] = [0, 0];
  const lines = h("div", { class: "lines", role: "log", "aria-live": "off", "aria-label": "Log", tabindex: 0 });
  const resume = h("button", { class: "primary resume", hidden: true, onclick: flush });
  const placeholder = h("div", { class: "placeholder" });
  lines.onscroll = schedule;
  lines.onkeydown = (event) => {
    const ids = [...lines.querySelectorAll("button")];
    const index = ids.findIndex((it) => it === event.target);
    const next =
      index < 0 ? { Enter: ids.length - 1 }[event.key] : { ArrowUp: index - 1, ArrowDown: index + 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    ids[next]?.focus();
  };

  function schedule() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => {
      if (!arrived) return;
      const selection = getSelection();
      const isMarked = selection?.type === "Range" && lines.contains(selection.anchorNode);
      const isAtEnd = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 24;
      if (isAtEnd && !isMarked && !lines.querySelector(":focus")) return flush();
      resume.textContent = `${count(arrived)} new ${arrived === 1 ? "line" : "lines"} ↓`;
      resume.hidden = false;
    });
  }

  function flush() {
    lines.append(...waiting.map((line) => row(line, chooseRequest)));
    [...lines.children].slice(0, -MAX_LINES).forEach((it) => it.remove());
    [waiting, arrived, resume.hidden] = [[], 0, true];
    lines.scrollTop = lines.scrollHeight;
  }

  return {
    element: h("div", { class: "card log" }, lines, placeholder, resume),
    /** @param {LogLine[]} batch */
    add(batch) {
      waiting = waiting.concat(batch).slice(-MAX_LINES);
      arrived += batch.length;
      schedule();
    },
    /** @param {Child} whileEmpty */
    clear(whileEmpty) {
      [waiting, arrived, resume.hidden] = [[], 0, true];
      lines.replaceChildren();
      update(placeholder, whileEmpty);
    },
  };
}

/**
 * @param {LogLine} line
 * @param {(request: string) => void} [chooseRequest]
 */
function row({ time, instance = "", request, text }, chooseRequest) {
  const tone = ALARMING.test(text) ? "bad" : WARY.test(text) ? "warning" : "";
  // A thousand stops would trap the Tab key, so the arrow keys move among them.
  const tag = request && { class: "request", tabindex: -1, title: `Show only request ${request}` };
  return h(
    "div",
    { class: `line ${tone}` },
    time && h("time", {}, instant(new Date(time))),
    chooseRequest && [
      h("span", { class: "instance", title: instance }, instance),
      tag
        ? h("button", { ...tag, onclick: () => chooseRequest(request) }, request.slice(0, 8))
        : h("span", { class: "request" }),
    ],
    h("span", { class: "text" }, plain(text)),
  );
}
