/** @import { TabContext } from "../types.js" */
import { pathOf, stream } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { poll, turns } from "../lib/poll.js";
import { changeQuery } from "../lib/route.js";
import { logPane } from "../parts/log-pane.js";
import { alarm, blank } from "../parts/widgets.js";

const TYPING_PAUSE = 250;
const RETRY_PAUSE = 2000;

/** @param {TabContext} context */
export function logsTab({ workload, query, signal }) {
  let typing = 0;
  const [trouble, nextTurn] = [alarm(), turns(signal)];
  const pane = logPane((id) => {
    request.value = id;
    follow();
  });
  const oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(follow, TYPING_PAUSE);
  };
  /** @type {(label: string, name: string) => HTMLInputElement} */
  const field = (label, name) =>
    h("input", { type: "search", placeholder: label, "aria-label": label, value: query.get(name), oninput });
  const [search, request] = [field("Search the log", "q"), field("Request id", "request")];
  const isRegex = h("input", { type: "checkbox", checked: query.has("regex"), oninput });

  function follow() {
    const turn = nextTurn();
    // A hidden tab gives its connection back, since a browser opens only six to a host.
    if (turn.aborted || document.hidden) return;
    changeQuery(query, { q: search.value, request: request.value.trim(), regex: isRegex.checked ? "1" : "" });
    const filter = new URLSearchParams();
    if (search.value) filter.set("grep", isRegex.checked ? search.value : anyCase(search.value));
    if (query.has("request")) filter.set("request", request.value.trim());
    const nothing = filter.size ? "No line matches" : "Nothing has been printed yet";
    const read = async () => {
      let isFirst = true;
      for await (const lines of stream(`${pathOf(workload, "logs")}?${filter}`, turn)) {
        if (isFirst) pane.clear(blank(nothing, h("p", {}, "New lines appear here as they are printed.")));
        isFirst = false;
        trouble.report(null);
        pane.add(lines);
      }
    };
    poll(turn, RETRY_PAUSE, read, trouble.report, RETRY_PAUSE);
  }

  document.addEventListener("visibilitychange", follow, { signal });
  follow();
  const toolbar = h(
    "div",
    { class: "toolbar" },
    h("label", { class: "search" }, search, h("kbd", {}, "/")),
    h("label", { class: "check" }, isRegex, "Regular expression"),
    request,
  );
  return h("div", { class: "stack filling" }, toolbar, trouble.element, pane.element);
}

/** A regular expression for this very text. @param {string} text */
function anyCase(text) {
  return `(?i)${text.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&")}`;
}
