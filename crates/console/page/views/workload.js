// One workload: how it is, above tabs.

/** @import { Described, Named, TabContext } from "../types.js" */
import { call, pathOf } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { poll, turns } from "../lib/poll.js";
import { currentRoute, linkTo } from "../lib/route.js";
import { kindOf, runtimeOf, stateOf } from "../parts/state.js";
import { address, alarm, notice, output, status } from "../parts/widgets.js";
import { buildTab } from "../tabs/build.js";
import { invokeTab } from "../tabs/invoke.js";
import { logsTab } from "../tabs/logs.js";
import { manifestTab } from "../tabs/manifest.js";
import { overviewTab } from "../tabs/overview.js";
import { revisionsTab } from "../tabs/revisions.js";
import { triggersTab } from "../tabs/triggers.js";

/** @type {[string, string, (context: TabContext) => Element][]} */
const TABS = [
  ["", "Overview", overviewTab],
  ["logs", "Logs", logsTab],
  ["build", "Build", buildTab],
  ["revisions", "Revisions", revisionsTab],
  ["triggers", "Triggers", triggersTab],
  ["invoke", "Invoke", invokeTab],
  ["manifest", "Manifest", manifestTab],
];

/**
 * @param {Named} workload
 * @param {string} listLink
 * @param {AbortSignal} signal
 */
export function workloadView(workload, listLink, signal) {
  /** @type {Described | null} */
  let described = null;
  /** @type {(described: Described) => void} */
  let listener = () => {};
  const [trouble, nextTab] = [alarm(), turns(signal)];
  const head = h("div", { class: "stack" }, identity(workload, listLink, null));
  const [tabs, body] = [h("nav", { class: "tabs", "aria-label": "Sections" }), h("div", { class: "tab" })];

  function showTab() {
    if (!described) return;
    const { tab, query } = currentRoute();
    const own = TABS.filter(([id]) => id !== "build" || !described?.summary.image);
    const [chosen, , render] = own.find(([id]) => id === tab) ?? TABS[0];
    update(
      tabs,
      ...own.map(([id, title]) =>
        h("a", { href: linkTo(workload, id), "aria-current": id === chosen && "page" }, title),
      ),
    );
    listener = () => {};
    /** @type {TabContext["watch"]} */
    const watch = (wanted) => {
      listener = wanted;
      if (described) wanted(described);
    };
    body.replaceChildren(render({ workload, query, signal: nextTab(), watch }));
  }

  const refresh = async () => {
    /** @type {Described} */
    const fresh = await call(pathOf(workload), { signal });
    described = fresh;
    update(head, identity(workload, listLink, fresh), whyNotReady(fresh));
    if (body.hasChildNodes()) listener(fresh);
    else showTab();
  };
  poll(signal, 2000, refresh, trouble.report);
  return { element: h("div", { class: "stack workload" }, head, trouble.element, tabs, body), showTab };
}

/**
 * @param {Named} workload
 * @param {string} listLink
 * @param {Described | null} described
 */
function identity({ namespace, name }, listLink, described) {
  const crumbs = [h("a", { href: listLink }, "Workloads"), h("a", { href: `#/?namespace=${namespace}` }, namespace)];
  const summary = described?.summary;
  const details = summary ? [kindOf(summary), runtimeOf(summary), summary.urls[0] && address(summary.urls[0])] : [];
  return h(
    "div",
    { class: "identity" },
    h("nav", { class: "crumbs", "aria-label": "Breadcrumbs" }, crumbs),
    h("h1", {}, name),
    described && status(stateOf(described.summary, described.failed)),
    h("p", {}, ...details.map((it) => it && h("span", {}, it))),
  );
}

/** @param {Described} described */
function whyNotReady({ summary, failed }) {
  if (summary.ready) return null;
  const [tab, label] = summary.reason.startsWith("Build") ? ["build", "See the build's log"] : ["logs", "See the log"];
  const { tone, label: reason } = stateOf(summary, failed);
  return notice(
    tone,
    [`Not ready: ${reason.toLowerCase()}`, h("a", { href: linkTo(summary, tab) }, label)],
    output(summary.message),
  );
}
