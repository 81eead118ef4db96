// All workloads, with the charts of their sum.

/** @import { Listed, Overview } from "../types.js" */
/** @import { Row } from "./rows.js" */
import { call } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { changeQuery, linkTo } from "../lib/route.js";
import { liveCharts } from "../parts/charts.js";
import { alarm, aside, blank, segments } from "../parts/widgets.js";
import { listTable } from "./list-table.js";
import { STATES, matching, rowsOf, sorted } from "./rows.js";

const PAGE_SIZE = 50;
const POINTING_TIME = 5000;
const STATE_LABELS = { "": "All", unready: "Not ready", erring: "With errors", running: "Running" };

/** Kept, so that coming back to the list shows it at once. @type {Row[] | null} */
let rows = null;
addEventListener("loggedout", () => (rows = null));

/**
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 */
export function listView(query, signal) {
  /** @type {Row[]} */
  let shown = [];
  let lastPointed = -Infinity;
  const [trouble, charts] = [alarm(), liveCharts(signal, () => [])];
  /** @type {HTMLInputElement} */
  const search = h("input", {
    type: "search",
    placeholder: "Filter by name, language or API",
    "aria-label": "Filter",
    "aria-keyshortcuts": "/",
    value: query.get("q"),
    oninput: () => choose({ q: search.value }),
  });
  /** @type {HTMLSelectElement} */
  const namespaces = h("select", {
    "aria-label": "Namespace",
    onchange: () => choose({ namespace: namespaces.value }),
  });
  const [states, body, footer] = [h("div"), h("div"), h("footer")];
  const toolbar = h(
    "header",
    { hidden: true },
    h("label", { class: "search" }, search, h("kbd", {}, "/")),
    namespaces,
    states,
  );
  const list = h("section", { class: "card list", onkeydown: moveFocus }, toolbar, body, footer);
  body.onpointermove = () => (lastPointed = performance.now());

  /** @param {Record<string, string>} changes */
  function choose(changes) {
    changeQuery(query, { page: "", ...changes });
    render();
  }

  /** @param {number} page */
  function turnTo(page) {
    choose({ page: String(page) });
    list.scrollIntoView();
    body.querySelector("a")?.focus({ preventScroll: true });
  }

  /** @param {boolean} [keepsOrder] */
  function render(keepsOrder) {
    if (!rows) return update(body, h("div", { class: "blank" }, "Loading…"));
    toolbar.hidden = footer.hidden = rows.length === 0;
    if (rows.length === 0) return update(body, firstSteps());
    const [state, order, isReversed] = [query.get("state") ?? "", query.get("sort") ?? "state", query.has("reverse")];
    const found = matching(rows, query);
    const chosen = sorted(found.filter(STATES[state] ?? Boolean), order, isReversed);
    const pages = Math.ceil(chosen.length / PAGE_SIZE);
    const page = Math.max(1, Math.min(pages, Math.floor(Number(query.get("page"))) || 1));
    const fresh = new Map(keepsOrder ? rows.map((row) => [linkTo(row), row]) : []);
    shown = keepsOrder
      ? shown.flatMap((row) => fresh.get(linkTo(row)) ?? [])
      : chosen.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);

    /** @param {string} sort */
    const sortBy = (sort) => choose({ sort, reverse: sort === order && !isReversed ? "1" : "" });
    update(namespaces, namespaceOptions(rows, query.get("namespace") ?? ""));
    update(
      states,
      segments("State", stateOptions(found), state, (state) => choose({ state })),
    );
    update(body, shown.length ? listTable(shown, order, isReversed, sortBy) : blank("No workload matches"));
    update(footer, pager(page, chosen.length, turnTo));
  }

  /** @param {KeyboardEvent & {target: Element}} event */
  function moveFocus(event) {
    const stops = [search, ...body.querySelectorAll("a")];
    const index = stops.findIndex((it) => it === event.target);
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (index === 0 && event.key === "Enter") stops[1]?.click();
    if (index < 0 || !move) return;
    event.preventDefault();
    stops[index + move]?.focus();
  }

  const refresh = async () => {
    /** @type {[Listed[], Overview]} */
    const answers = await Promise.all([call("workloads", { signal }), call("overview", { signal })]);
    rows = rowsOf(...answers);
    // A row must not move away from someone who is about to open it.
    const isPointedAt = performance.now() - lastPointed < POINTING_TIME;
    render(shown.length > 0 && (isPointedAt || (document.hasFocus() && body.querySelector("a:focus") !== null)));
  };
  render();
  poll(signal, 2000, refresh, trouble.report);
  const heading = h("div", { class: "heading" }, h("h1", {}, "Workloads"), charts.picker);
  return h("div", { class: "stack" }, heading, trouble.element, charts.element, list);
}

/**
 * @param {Row[]} rows
 * @param {string} chosen
 */
function namespaceOptions(rows, chosen) {
  const names = [...new Set(["", chosen, ...rows.map((row) => row.namespace)])].sort();
  return names.map((name) =>
    Object.assign(h("option", { selected: name === chosen }, name || "All namespaces"), { value: name }),
  );
}

/**
 * @param {Row[]} rows
 * @returns {Parameters<typeof segments>[1]}
 */
function stateOptions(rows) {
  return Object.entries(STATE_LABELS).map(([state, label]) => {
    const { length } = rows.filter(STATES[state] ?? Boolean);
    const isAlarming = length > 0 && ["unready", "erring"].includes(state);
    return [state, [label, h("span", { class: isAlarming ? "aside erring" : "aside" }, count(length))]];
  });
}

/**
 * @param {number} page
 * @param {number} total
 * @param {(page: number) => void} turnTo
 */
function pager(page, total, turnTo) {
  const [first, last] = [(page - 1) * PAGE_SIZE + 1, Math.min(total, page * PAGE_SIZE)];
  const legend = aside("Errors, latency and cold starts are those of the last 5 minutes.");
  if (total <= PAGE_SIZE) return [legend];
  return [
    legend,
    h("span", {}, `${count(first)}–${count(last)} of ${count(total)}`),
    h("button", { disabled: page === 1, onclick: () => turnTo(page - 1) }, "Previous"),
    h("button", { disabled: last === total, onclick: () => turnTo(page + 1) }, "Next"),
  ];
}

function firstSteps() {
  return blank(
    "Nothing is deployed yet",
    h("p", {}, "Deploy a function, or apply Fission, Knative or Kubeless manifests. It shows up here by itself."),
    h("pre", { class: "command" }, "hearth new python hello\nhearth deploy hello"),
  );
}
