"use strict";

module.exports = (...args) => ({ status: 200, body: { arguments: args.length } });
