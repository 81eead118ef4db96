/** @import { Child } from "../lib/dom.js" */
import { h } from "../lib/dom.js";
import { alarm } from "./widgets.js";

/**
 * Asks before a change. It stays open while `act` runs, and if that fails.
 * @param {{title: string, body: Child, verb: string, signal: AbortSignal, act: () => Promise<void>}} question
 */
export function ask({ title, body, verb, signal, act }) {
  const trouble = alarm();
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const confirm = h("button", { class: "primary" }, verb);

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    // Closing does not take the change back.
    [confirm.ariaDisabled, confirm.textContent, cancel.textContent] = ["true", "Waiting until it serves…", "Close"];
    trouble.report(null);
    await act().then(
      () => dialog.close(),
      (error) => {
        trouble.report(error);
        if (!dialog.open && !signal.aborted) open();
      },
    );
    [confirm.ariaDisabled, confirm.textContent] = [null, verb];
  }

  function open() {
    document.body.append(dialog);
    dialog.showModal();
  }

  const footer = h("footer", {}, cancel, confirm);
  const form = h("form", { class: "stack", onsubmit }, h("h2", {}, title), body, trouble.element, footer);
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);
  signal.addEventListener("abort", () => dialog.close());
  open();
}
