/** @import { TabContext } from "../types.js" */
import { Refusal, pathOf, stream } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { turns } from "../lib/poll.js";
import { logPane } from "../parts/log-pane.js";
import { alarm, blank, prose } from "../parts/widgets.js";

/** @param {TabContext} context */
export function buildTab({ workload, signal, watch }) {
  const [trouble, pane, nextTurn] = [alarm(), logPane(), turns(signal)];
  let shown = "";

  /** @param {AbortSignal} turn */
  async function read(turn) {
    let count = 0;
    trouble.report(null);
    pane.clear(blank("Waiting for the build's log…"));
    try {
      for await (const lines of stream(pathOf(workload, "build-log"), turn)) {
        count += lines.length;
        pane.add(lines);
      }
      if (count === 0) pane.clear(blank("The build printed nothing"));
    } catch (error) {
      if (turn.aborted) return;
      if (error instanceof Refusal && error.message.includes(" has no build: ")) {
        pane.clear(blank("There is no build", h("p", {}, prose(`${error.message.split(" has no build: ")[1]}.`))));
      } else trouble.report(error);
    }
  }

  // A new Package or a new verdict may mean another build.
  watch(({ summary, settings }) => {
    const build = JSON.stringify([summary.reason, settings.find(([name]) => name === "package")]);
    if (build !== shown) read(nextTurn());
    shown = build;
  });
  return h("div", { class: "stack filling" }, trouble.element, pane.element);
}
