// The ES module that a pooled worker rehearses with.

import { sep } from "node:path";

/**
 * @param {unknown} _context
 * @param {(status: number, body: string) => void} callback
 */
export function handler(_context, callback) {
  callback(200, sep);
}
