const { readFile } = require("node:fs/promises");
const { setTimeout: sleep } = require("node:timers/promises");
const greeting = require("greeting");
const sibling = require("./sibling");

const ok = (body, headers) => ({ status: 200, body, headers });

const actions = {
  echo: ({ body }) => ok(body),
  greet: ({ body }) => ok(`Grüße, ${body} ✓`),
  json: ({ body }) => ok({ name: body.name, sum: body.numbers.reduce((sum, it) => sum + it) }),
  method: ({ method }) => ok(method),
  header: (request) => ok(request.get("X-Note"), { "X-Reply": request.get("X-Note") }),
  query: ({ query }) => ok(query.q),
  path: (request) => ok(request.get("X-Fission-Params-Id")),
  status: () => ({ status: 418, body: "teapot" }),
  throw() {
    throw new Error("thrown on purpose");
  },
  hang: () => sleep(3_600_000),
  log({ body }) {
    console.log("out", body);
    console.error("err", body);
    return ok("logged");
  },
  file: async ({ body }) => ok(await readFile(body)),
  variable: ({ body }) => ok(process.env[body]),
  sibling: () => ok(sibling),
  dependency: () => ok(greeting),
};

exports.handle = async ({ request }) => actions[request.get("event-type")](request);
