"use strict";

// Usage: node main.js LIBRARIES. Builds the function in the working folder, in place.

const { locateLibraries } = require("../../libraries.js");
const { installDependencies } = require("./dependencies.js");
const { bundleHandler } = require("./typescript.js");

locateLibraries(process.argv[2]);
try {
  installDependencies(process.env);
  bundleHandler(process.env.MOD_NAME ?? "");
} catch (error) {
  console.error(/** @type {Error} */ (error).message);
  process.exitCode = 1;
}
