"use strict";

// The light request, where Express 4 differs from Express 5.

const { parsePlainForm } = require("../express/plain-form.js");
const { CALL, LightRequest, upgraded } = require("../express/request.js");

/** @import { KubelessCall } from "./call.js" */

class LightRequest4 extends LightRequest {
  /**
   * Parsed once, and the function may change it.
   *
   * @override
   */
  get query() {
    const call = /** @type {KubelessCall} */ (this[CALL]);
    const text = call.queryText();
    return (call.query ??= text === "" ? {} : parsePlainForm(text)) ?? upgraded(call).query;
  }

  /** @override */
  set query(query) {
    upgraded(this[CALL]).query = /** @type {any} */ (query);
  }
}

Reflect.deleteProperty(LightRequest4.prototype, "constructor");

module.exports = { LightRequest4 };
