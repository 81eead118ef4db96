"use strict";

// What the short cuts and the real Express objects must agree on.

const { library } = require("../libraries.js");

const DEFAULT_BODY_LIMIT = 1024 * 1024;

const settings = {
  /** The most bytes of a body to parse. */
  bodyLimit: DEFAULT_BODY_LIMIT,

  readEnvironment() {
    const limit = process.env.BODY_PARSER_LIMIT;
    this.bodyLimit = limit ? library("bytes").parse(limit) : DEFAULT_BODY_LIMIT;
    if (this.bodyLimit === null) throw new TypeError(`BODY_PARSER_LIMIT is "${limit}", not a size such as "10mb"`);
  },
};

module.exports = { settings };
