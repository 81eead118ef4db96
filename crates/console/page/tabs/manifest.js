/** @import { Declared, TabContext } from "../types.js" */
import { call, pathOf } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { poll } from "../lib/poll.js";
import { alarm, aside, card, copyButton, segments } from "../parts/widgets.js";

/** @param {TabContext} context */
export function manifestTab({ workload, signal }) {
  /** @type {Declared[]} */
  let objects = [];
  const [trouble, body] = [alarm(), h("div", { class: "stack" })];
  const id = (/** @type {Declared} */ it) => `${it.kind} ${it.name}`;
  let chosen = "";

  /** @param {string} wanted */
  function show(wanted) {
    const object = objects.find((it) => id(it) === wanted) ?? objects[0];
    const isAlone = (/** @type {Declared} */ it) => objects.filter(({ kind }) => kind === it.kind).length === 1;
    chosen = id(object);
    update(
      body,
      objects.length > 1 &&
        segments(
          "Object",
          objects.map((it) => [id(it), isAlone(it) ? it.kind : id(it)]),
          chosen,
          show,
        ),
      card(
        chosen,
        h("pre", { class: "output manifest", tabindex: 0 }, object.yaml.trimEnd().split("\n").flatMap(coloured)),
        aside("Values of variables and credentials are hidden"),
        copyButton(object.yaml),
      ),
    );
  }

  const refresh = async () => {
    objects = await call(pathOf(workload, "manifest"), { signal });
    show(chosen);
  };
  poll(signal, 10_000, refresh, trouble.report);
  return h("div", { class: "stack" }, trouble.element, body);
}

/** @param {string} line */
function coloured(line) {
  const [key] = /^[ -]*[\w./-]+:(?= |$)/.exec(line) ?? [""];
  return [key && h("span", { class: "key" }, key), `${line.slice(key.length)}\n`];
}
