/** @import { Child } from "../lib/dom.js" */
/** @import { Row } from "./rows.js" */
import { h } from "../lib/dom.js";
import { amount, capitalized, count, duration, percent } from "../lib/format.js";
import { linkTo } from "../lib/route.js";
import { sparkline } from "../parts/plot.js";
import { runtimeOf, stateOf } from "../parts/state.js";
import { aside, status } from "../parts/widgets.js";

const KEPT_ENDING = 10;

/** @type {{order: string, title: string, isNumber?: boolean, cell: (row: Row) => Child}[]} */
const COLUMNS = [
  { order: "name", title: "Name", cell: link },
  {
    order: "state",
    title: "State",
    cell: (row) => h("span", { title: !row.ready && row.message }, status(stateOf(row, row.failed))),
  },
  { order: "namespace", title: "Namespace", cell: (row) => row.namespace },
  { order: "kind", title: "Runs", cell: (row) => [capitalized(row.dialect), aside(runtimeOf(row))] },
  {
    order: "rate",
    title: "Requests/s",
    isNumber: true,
    cell: ({ activity, rate }) => activity && [sparkline(activity.rate, activity.errors), h("span", {}, amount(rate))],
  },
  {
    order: "errors",
    title: "Errors",
    isNumber: true,
    cell: (row) => row.errorShare > 0 && h("span", { class: "erring" }, percent(row.errorShare)),
  },
  { order: "p50", title: "p50", isNumber: true, cell: ({ activity }) => latency(activity?.p50) },
  { order: "p99", title: "p99", isNumber: true, cell: ({ activity }) => latency(activity?.p99) },
  { order: "instances", title: "Instances", isNumber: true, cell: (row) => some(row.instances) },
  { order: "cold", title: "Cold starts", isNumber: true, cell: (row) => some(row.activity?.coldStarts) },
];

/** Long names tend to differ at their ends, so it is the middle that gives way. @param {Row} row */
function link(row) {
  const { name } = row;
  const parts = name.length > 2 * KEPT_ENDING ? [name.slice(0, -KEPT_ENDING), name.slice(-KEPT_ENDING)] : [name];
  return h("a", { href: linkTo(row), title: name, "aria-label": name }, ...parts.map((it) => h("span", {}, it)));
}

/** @param {number | null} [milliseconds] */
function latency(milliseconds) {
  return typeof milliseconds === "number" && duration(milliseconds);
}

/** @param {number} [value] */
function some(value) {
  return value ? count(value) : null;
}

/**
 * @param {Row[]} rows
 * @param {string} chosen
 * @param {boolean} isReversed
 * @param {(order: string) => void} sortBy
 */
export function listTable(rows, chosen, isReversed, sortBy) {
  const classes = COLUMNS.map(({ order, isNumber }) => `column-${order}${isNumber ? " number" : ""}`);
  const headings = COLUMNS.map(({ order, title, isNumber = false }, index) => {
    const sort = order === chosen && (isNumber === isReversed ? "ascending" : "descending");
    const button = h("button", { onclick: () => sortBy(order) }, title);
    return h("th", { scope: "col", class: classes[index], "aria-sort": sort }, button);
  });
  const cells = (/** @type {Row} */ row) =>
    COLUMNS.map((it, index) => h("td", { class: classes[index] }, it.cell(row)));
  const body = h("tbody", {}, ...rows.map((row) => h("tr", {}, cells(row))));
  return h("table", { class: "workloads", "aria-label": "Workloads" }, h("thead", {}, h("tr", {}, headings)), body);
}
