import { h } from "../lib/dom.js";
import { blank, failure } from "../parts/widgets.js";

/** @param {unknown} refusal Of the link that was just tried. */
export function loginView(refusal) {
  const steps = blank(
    "Log in with a link",
    h("p", {}, "Run this where hearth runs, and open the link that it prints."),
    h("pre", { class: "command" }, "hearth console"),
    h("p", {}, "For a cluster, add ", h("code", {}, "--context NAME"), "."),
  );
  return h("div", { class: "stack login" }, failure(refusal), h("div", { class: "card" }, steps));
}
