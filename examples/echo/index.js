"use strict";

/**
 * Answers with what it was sent.
 *
 * @param {{ request: { method: string, path: string, query: unknown, body: unknown } }} context
 */
module.exports = async function ({ request }) {
  const { method, path, query, body } = request;
  console.log(`${method} ${path}`);
  return { status: 200, body: { method, path, query, body } };
};
