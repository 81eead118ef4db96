// Recognises ES modules by their syntax, for versions of Node.js that go only by file names.

import { readFileSync } from "node:fs";
import { extname } from "node:path";
import { fileURLToPath } from "node:url";
import { compileFunction } from "node:vm";
import modules from "./modules.js";

/** @type {import("node:module").LoadHook} */
export function load(url, context, nextLoad) {
  const isAmbiguous = url.startsWith("file:") && ["", ".js"].includes(extname(fileURLToPath(url)));
  if (isAmbiguous && context.format !== "module") {
    const source = readFileSync(new URL(url), "utf8");
    try {
      compileFunction(source);
    } catch (error) {
      if (modules.isModuleSyntaxError(error)) return { format: "module", source, shortCircuit: true };
    }
  }
  return nextLoad(url, context);
}
