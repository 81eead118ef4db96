/** @import { Described, ObjectRef, TabContext } from "../types.js" */
import { h, update } from "../lib/dom.js";
import { count, inWords } from "../lib/format.js";
import { linkTo } from "../lib/route.js";
import { liveCharts } from "../parts/charts.js";
import { aside, card, facts, output } from "../parts/widgets.js";

/** The newest Revisions. A Service may keep a thousand. */
const MAX_TARGETS = 50;
/** @type {Record<string, string>} */
const SETTING_NAMES = {
  idletimeout: "Idle timeout",
  configmaps: "ConfigMaps",
  "cpu limit": "CPU limit",
  "cpu target": "CPU target",
};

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
  const [, reason, detail = ""] = /^(\S+): (.*)$/s.exec(lastFailure ?? "") ?? [];
  // A failure to load is above already.
  if (!reason || summary.message.includes(detail.trim())) return null;
  const link = h("a", { href: linkTo(summary, "logs") }, "See the log");
  return card("Last failure", output(detail), aside(inWords(reason)), link);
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
  const pairs = facts(settings.map(([name, value]) => [SETTING_NAMES[name] ?? inWords(name), value]));
  return card(summary.ready ? "Settings" : "Settings, once it is ready", pairs);
}
