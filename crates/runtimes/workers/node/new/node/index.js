"use strict";

/** @param {{ request: { query: Record<string, unknown> } }} context */
module.exports = async function ({ request }) {
  const name = request.query.name ?? "world";
  console.log(`greeting ${name}`);
  return {
    status: 200,
    headers: { "Content-Type": "text/plain; charset=utf-8" },
    body: `Hello, ${name}!\n`,
  };
};
