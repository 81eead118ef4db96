/** @import { Child } from "../lib/dom.js" */
/** @import { Described, TabContext, TriggerSummary } from "../types.js" */
import { h, update } from "../lib/dom.js";
import { count, inWords } from "../lib/format.js";
import { address, aside, blank, card, moment, status, table } from "../parts/widgets.js";

/** @param {TabContext} context */
export function triggersTab({ watch }) {
  const element = h("div", { class: "stack" });
  watch((described) => {
    const routes = described.routes ? functionRoutes(described) : serviceRoutes(described);
    const events = (described.eventTriggers ?? []).map(eventRow);
    const none = blank("Nothing leads here", h("p", {}, "With no route or trigger, it can only be invoked by name."));
    update(
      element,
      routes.length > 0 && card("HTTP", table(["Name", "State", "Address", "Takes"], routes)),
      events.length > 0 && card("Events", table(["Name", "State", "Source", "Last run", "Next run"], events)),
      routes.length + events.length === 0 && h("div", { class: "card" }, none),
    );
  });
  return element;
}

/** @param {string | null} problem */
function state(problem) {
  return problem
    ? [status({ tone: "bad", label: "Not ready" }), below(problem)]
    : status({ tone: "good", label: "Ready" });
}

/** @param {string | false | null} text */
function below(text) {
  return text && h("p", { class: "below" }, text);
}

/**
 * @param {Described} described
 * @returns {Child[][]}
 */
function functionRoutes({ routes = [] }) {
  return routes.map((it) => [
    it.name,
    state(it.problem),
    [address(it.url), it.isPrefix && aside("and below")],
    it.methods,
  ]);
}

/**
 * @param {Described} described
 * @returns {Child[][]}
 */
function serviceRoutes({ summary, address: inner, traffic = [], domains = [] }) {
  const [url] = summary.urls;
  const own = () => state(traffic.length ? null : "no Revision is ready");
  return [
    ...(url && url !== inner ? [["Public", own(), address(url), "all requests"]] : []),
    ...(inner ? [["Private", own(), inner, "calls from running code"]] : []),
    ...traffic.flatMap(({ tag, revision }) =>
      tag ? [[`Tag ${tag[0]}`, own(), address(tag[1]), `requests for ${revision}`]] : [],
    ),
    ...domains.map(([host, problem]) => ["Domain", state(problem), host, "all requests"]),
  ];
}

/**
 * @param {TriggerSummary} it
 * @returns {Child[]}
 */
function eventRow(it) {
  const problem = it.ready ? it.connected === false && "not connected" : `${inWords(it.reason)}: ${it.message}`;
  const recorded = it.recordedFailures > 0 && `Failed messages kept for replay: ${count(it.recordedFailures)}`;
  return [
    [it.name, aside(it.kind)],
    state(problem || null),
    it.source,
    [
      moment(it.lastRunTime),
      aside(it.lastRunResult),
      below(it.lastError && `Last error: ${it.lastError}`),
      below(recorded),
    ],
    moment(it.nextRunTime),
  ];
}
