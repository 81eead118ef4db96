/** @import { Described, ObjectRef, TabContext } from "../types.js" */
import { h, update } from "../lib/dom.js";
import { count, inWords } from "../lib/format.js";
import { linkTo } from "../lib/route.js";
import { liveCharts } from "../parts/charts.js";
import { aside, card, facts, output } from "../parts/widgets.js";

/** The newest Revisions. A Service may keep a thousand. */
const MAX_TARGETS = 50;

/** @param {TabContext} context */
export function overviewTab({ signal, watch }) {
  /** @type {ObjectRef[]} */
  let targets = [];
  const details = h("div", { class: "columns" });
  watch((described) => {
    targets = described.targets.slice(0, MAX_TARGETS);
    update(details, h("div", { class: "stack" }, lastFailure(described), counts(described)), settings(described));
  });
  const charts = liveCharts(signal, () => (targets.length ? targets : null));
  return h("div", { class: "stack overview" }, charts.picker, charts.element, details);
}

/** @param {Described} described */
function lastFailure({ summary, lastFailure }) {
  // A failure to load is above already.
  if (!lastFailure || summary.message.includes(lastFailure.replace(/^\S+ /, "").trim())) return null;
  return card("Last failure", output(lastFailure), h("a", { href: linkTo(summary, "logs") }, "See the log"));
}

/** @param {Described} described */
function counts({ summary }) {
  const total = (/** @type {number} */ value) => [count(value), aside("since the server started")];
  const pairs = facts([
    ["Status", summary.ready ? summary.message : "not ready"],
    ["Instances", count(summary.instances)],
    ["In flight", count(summary.inFlight)],
    ["Waiting", count(summary.waiting)],
    ["Requests", total(summary.requests)],
    ["Cold starts", total(summary.coldStarts)],
  ]);
  return card("Now", pairs);
}

/** @param {Described} described */
function settings({ summary, settings }) {
  const pairs = facts(settings.map(([name, value]) => [inWords(name), value]));
  return card(summary.ready ? "Settings" : "Settings, once it is ready", pairs);
}
