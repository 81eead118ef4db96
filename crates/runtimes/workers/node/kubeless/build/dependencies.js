"use strict";

// Installs production dependencies, with the results that Kubeless had from npm 6.

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { readManifest } = require("./manifest.js");

const MANIFEST = "package.json";
const DEPENDENCY_FIELDS = ["dependencies", "optionalDependencies", "workspaces"];
const INSTALL_SCRIPTS = ["preinstall", "install", "postinstall"];
const MAX_ERROR_BYTES = 64 * 1024 * 1024;

/** @param {NodeJS.ProcessEnv} env */
function installDependencies(env) {
  const manifest = readManifest(MANIFEST);
  if (manifest === undefined || !needsInstall(manifest)) {
    console.log("there are no production dependencies, so nothing is installed");
    return;
  }
  const lines = npmSettings(env).map(([name, value]) => `\n${name}=${JSON.stringify(value)}\n`);
  fs.appendFileSync(`${env.HOME}/.npmrc`, lines.join(""));

  const original = fs.readFileSync(MANIFEST);
  fs.writeFileSync(MANIFEST, JSON.stringify(forProduction(manifest)));
  // npm would take it for a setting of its own.
  const npmEnv = { ...env, NPM_CONFIG_EXTRA: undefined };
  let { status, stderr } = install([], npmEnv);
  if (status !== 0 && stderr.includes("ERESOLVE")) {
    console.log("peer dependencies conflict, so they are passed over, as on Kubeless");
    ({ status, stderr } = install(["--legacy-peer-deps"], npmEnv));
  }
  process.stderr.write(stderr);
  if (status !== 0) throw new Error(`npm could not install the dependencies in ${MANIFEST}`);
  fs.writeFileSync(MANIFEST, original);
}

/** @param {Record<string, any>} manifest */
function needsInstall(manifest) {
  const hasEntries = (/** @type {string} */ field) => Object.keys(manifest[field] ?? {}).length > 0;
  return DEPENDENCY_FIELDS.some(hasEntries) || INSTALL_SCRIPTS.some((name) => manifest.scripts?.[name]);
}

/**
 * Even with `--omit=dev`, npm looks up every development dependency, and runs the scripts that need them.
 *
 * @param {Record<string, any>} manifest
 */
function forProduction(manifest) {
  const scripts = { ...manifest.scripts, prepare: undefined, prepublish: undefined };
  return { ...manifest, devDependencies: undefined, scripts };
}

/**
 * @param {NodeJS.ProcessEnv} env
 * @returns {string[][]} Names and values.
 */
function npmSettings({ NPM_REGISTRY, NPM_SCOPE, NPM_CONFIG_EXTRA }) {
  const scope = NPM_SCOPE ? `${NPM_SCOPE.replace(/^@?/, "@")}:` : "";
  const settings = NPM_REGISTRY ? [[`${scope}registry`, NPM_REGISTRY]] : [];
  // The arguments of `npm config set`: `name value` or `name=value`.
  const words = (NPM_CONFIG_EXTRA ?? "").split(/\s+/).filter((word) => word !== "");
  while (words.length > 0) {
    const [name, ...value] = String(words.shift()).split("=");
    if (value.length === 0 && words.length === 0) {
      throw new Error('NPM_CONFIG_EXTRA ends in a name with no value; write "name value" or "name=value"');
    }
    settings.push([name, value.length > 0 ? value.join("=") : String(words.shift())]);
  }
  return settings;
}

/**
 * @param {string[]} flags
 * @param {NodeJS.ProcessEnv} env
 */
function install(flags, env) {
  const { error, status, stderr } = spawnSync("npm", ["install", "--omit=dev", "--prefix=.", ...flags], {
    env,
    stdio: ["ignore", "inherit", "pipe"],
    encoding: "utf8",
    maxBuffer: MAX_ERROR_BYTES,
  });
  if (error) throw new Error(`cannot run npm: ${error.message}`, { cause: error });
  return { status, stderr };
}

module.exports = { installDependencies };
