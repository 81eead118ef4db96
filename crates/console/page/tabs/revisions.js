/** @import { Changed, History, TabContext, Version } from "../types.js" */
import { call, pathOf } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { capitalized, sum } from "../lib/format.js";
import { poll, turns } from "../lib/poll.js";
import { linkTo } from "../lib/route.js";
import { ask } from "../parts/dialog.js";
import { alarm, aside, blank, card, moment, notice, prose, table } from "../parts/widgets.js";

/** Besides those that get traffic. */
const NEWEST_SHOWN = 50;

/** @param {TabContext} context */
export function revisionsTab({ workload, signal }) {
  const [trouble, nextTurn] = [alarm(), turns(signal)];
  const [outcome, body] = [h("div", { class: "stack", role: "status" }), h("div", { class: "stack" })];

  /** Starting afresh drops an answer from before a change. */
  function follow() {
    const signal = nextTurn();
    poll(signal, 2000, async () => show(await call(pathOf(workload, "history"), { signal })), trouble.report);
  }

  /** @param {History} history */
  function show({ versions: all, canSplit, canary, note }) {
    const versions = all.filter((it, age) => age < NEWEST_SHOWN || it.percent > 0);
    const usable = versions.filter((it) => !it.problem || it.percent > 0);
    const rows = versions.map((it) => row(it, action(it)));
    update(
      body,
      card(
        "Revisions",
        rows.length
          ? table(["Version", "Traffic", "Code", "What changed", "Created", ""], rows)
          : blank("No version has served yet"),
        all.length > versions.length && aside(`${all.length - versions.length} older ones are not shown`),
        canSplit && usable.length > 1 && h("button", { onclick: () => split(usable) }, "Split traffic"),
      ),
      canary &&
        notice(
          ["failed", "blocked"].includes(canary.state) ? "bad" : "busy",
          `Canary: ${canary.state}`,
          h("p", {}, prose(canary.message)),
          workload.dialect === "fission" &&
            h("a", { href: linkTo({ ...workload, name: `${workload.name}-canary` }) }, "See its charts and log"),
        ),
      note && notice("warning", prose(note)),
    );
  }

  /**
   * @param {"rollback" | "traffic"} action
   * @param {object} body
   * @param {string} success
   */
  async function change(action, body, success) {
    update(outcome);
    /** @type {Changed} */
    const { history, warnings } = await call(pathOf(workload, action), { body });
    follow();
    show(history);
    update(outcome, notice("good", success), ...warnings.map((it) => notice("warning", prose(it))));
  }

  /** @param {Version} version */
  function action(version) {
    if (version.problem || (version.current && version.percent === 100)) return null;
    if (version.id === "canary") return h("button", { onclick: () => promote(version) }, "Promote");
    const label = `Roll back to ${nameOf(version)}`;
    return h("button", { "aria-label": label, onclick: () => rollBack(version) }, "Roll back");
  }

  /** @param {Version} canary */
  function promote(canary) {
    const act = () => change("traffic", { shares: [[canary.id, 100]] }, "The canary is now the current version");
    ask({ title: `Promote the canary of ${workload.name}?`, body: takesAll(canary), verb: "Promote", signal, act });
  }

  /** @param {Version} version */
  function rollBack(version) {
    const name = nameOf(version);
    const act = () => change("rollback", { to: version.id }, `Rolled back to ${name}`);
    ask({ title: `Roll ${workload.name} back to ${name}?`, body: takesAll(version), verb: "Roll back", signal, act });
  }

  /** @param {Version[]} versions */
  function split(versions) {
    const { element, shares } = shareForm(versions, workload.dialect === "knative");
    const act = () => change("traffic", { shares: shares() }, "The new shares are in force");
    ask({ title: `Split the traffic of ${workload.name}`, body: element, verb: "Apply", signal, act });
  }

  follow();
  return h("div", { class: "stack revisions" }, trouble.element, outcome, body);
}

/** @param {Version} version */
function nameOf({ id }) {
  return /^\d+$/.test(id) ? `version ${id}` : id;
}

/** @param {Version} version */
function takesAll({ code }) {
  return h("p", {}, "All requests will go to ", h("code", {}, code), ". Those in flight finish where they are.");
}

/**
 * @param {Version} version
 * @param {Element | null} action
 */
function row(version, action) {
  const { id, revision, percent, current, code, change, created, tags, problem } = version;
  const labels = [...(current ? ["current"] : []), ...tags.map((it) => it.name)];
  return [
    [h("b", {}, id), aside(revision), ...labels.map((it) => h("span", { class: "tag" }, it))],
    h("span", { class: "share" }, h("progress", { max: 100, value: percent, "aria-hidden": "true" }), `${percent}%`),
    h("code", {}, code),
    [capitalized(change), problem && h("p", { class: "below erring" }, problem)],
    moment(created),
    action,
  ];
}

/**
 * @param {Version[]} versions
 * @param {boolean} splitsFreely
 */
function shareForm(versions, splitsFreely) {
  const inputs = versions.map((it) =>
    h("input", { type: "number", min: 0, max: 100, value: it.percent, "aria-label": `Percent for ${nameOf(it)}` }),
  );
  const percents = () => inputs.map((it) => Number(it.value));
  const total = h("output", {}, "100% in all");
  const oninput = () => {
    const given = sum(percents());
    total.textContent = `${given}% in all`;
    total.className = given === 100 ? "" : "erring";
    inputs[0].setCustomValidity(given === 100 ? "" : "The shares must add up to 100%.");
  };
  const rows = versions.map((it, index) =>
    h("label", {}, h("b", {}, capitalized(nameOf(it))), aside(it.code), inputs[index], "%"),
  );
  const limit = !splitsFreely && h("p", {}, "A function splits its traffic between the current version and one other.");
  return {
    element: [limit, h("div", { class: "shares", oninput }, rows), total],
    shares: () => percents().flatMap((percent, index) => (percent > 0 ? [[versions[index].id, percent]] : [])),
  };
}
