const { readFile } = require("node:fs/promises");
const { setTimeout: sleep } = require("node:timers/promises");
const greeting = require("greeting");
const sibling = require("./sibling");

const actions = {
  // An empty body is a Buffer, which would be sent as JSON.
  echo: ({ data }) => data.toString(),
  greet: ({ data }) => `Grüße, ${data} ✓`,
  json: ({ data }) => ({ name: data.name, sum: data.numbers.reduce((sum, it) => sum + it) }),
  method: ({ request }) => request.method,
  header({ request, response }) {
    response.set("X-Reply", request.get("X-Note"));
    return request.get("X-Note");
  },
  query: ({ request }) => request.query.q,
  path: ({ request }) => request.path.split("/").at(-1),
  status({ response }) {
    response.status(418);
    return "teapot";
  },
  throw() {
    throw new Error("thrown on purpose");
  },
  hang: () => sleep(3_600_000),
  log({ data }) {
    console.log("out", data);
    console.error("err", data);
    return "logged";
  },
  file: ({ data }) => readFile(data, "utf8"),
  variable: ({ data }) => process.env[data],
  sibling: () => sibling,
  dependency: () => greeting,
};

exports.handle = async ({ data, extensions: { request, response }, "event-type": action }) =>
  actions[action]({ data, request, response });
