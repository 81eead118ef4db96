"use strict";

// Usage: node reference.js FOLDER CONVENTION. Serves the handler that the variables name by Kubeless's convention,
// on a real Express 4 server, and prints its port. It exits when its input closes.

const express = require("express");

const [folder, convention] = process.argv.slice(2);
const { env } = process;
const handler = require(`${folder}/${env.MOD_NAME}.js`)[env.FUNC_HANDLER];
const context = {
  "function-name": env.FUNC_HANDLER,
  timeout: Number(env.FUNC_TIMEOUT),
  runtime: env.FUNC_RUNTIME,
  "memory-limit": env.FUNC_MEMORY_LIMIT,
};

function dataOf(request, jsonTypes) {
  if (!request.body.length) return request.body;
  return request.is(jsonTypes) ? JSON.parse(String(request.body)) : String(request.body);
}

function standardEvent(request, response) {
  const headers = ["type", "id", "time", "namespace"].map((it) => [`event-${it}`, request.get(`event-${it}`)]);
  return { ...Object.fromEntries(headers), data: dataOf(request, ["json"]), extensions: { request, response } };
}

function cloudEvent(request, response) {
  if (!request.body.length) return { data: {} };
  if (request.is("application/cloudevents+json")) return JSON.parse(String(request.body));
  if (request.get("content-type").startsWith("application/cloudevents")) throw new Error("not supported");
  const event = {};
  for (const name of ["eventType", "eventTypeVersion", "eventID", "eventTime", "source", "schemaURL"]) {
    event[name] = request.get(`CE-${name === "source" ? "EventSource" : name}`);
  }
  event.cloudEventsVersion = request.get("CE-CloudEventsVersion");
  event.contentType = request.get("content-type");
  event.extensions = { request, response };
  for (const [name, value] of Object.entries(request.headers)) {
    if (name.startsWith("ce-x-")) event.extensions[name.replace("ce-x-", "")] = value;
  }
  return Object.assign(event, { data: dataOf(request, ["json", "+json"]) });
}

const isStandard = convention === "kubeless";
const type = isStandard ? (request) => !request.is("multipart/*") : "*/*";
const app = express();
app.use(express.raw({ type, limit: `${env.REQ_MB_LIMIT || 1}mb` }));
app.get("/healthz", (_request, response) => response.send("OK"));
app.all("*", async (request, response) => {
  response.set("Access-Control-Allow-Origin", "*");
  if (request.method === "OPTIONS") {
    response.set("Access-Control-Allow-Methods", request.get("Access-Control-Request-Method"));
    response.set("Access-Control-Allow-Headers", request.get("Access-Control-Request-Headers"));
    response.end();
    return;
  }
  try {
    const result = await handler((isStandard ? standardEvent : cloudEvent)(request, response), context);
    if (response.writableEnded) return;
    if (typeof result === "object") response.json(result);
    else response.end(typeof result === "string" ? result : JSON.stringify(result));
  } catch {
    if (!response.headersSent) response.status(500).send("Internal Server Error");
  }
});

const server = app.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
