"""What a handler prints, and what hearth notes of its failure, carries the id of its request."""

import contextlib
import json

import pytest
from harness import manifests, wait_until, web

ID = "X-Fission-Request-ID"
CALLERS = 4
FAILURES = 40

# No call goes on until all have begun. The first leaves work running, which prints for later requests.
OVERLAPPING = {
    "node": """
let release, arrived = 0, chores;
const all = new Promise((resolve) => (release = resolve));
module.exports = async ({ request }) => {
  const { name, fail } = request.query;
  if (fail) throw (console.log("last words"), new Error("on purpose"));
  if (name === undefined) return new Promise((resolve) => chores.push(resolve));
  if (chores === undefined) {
    chores = [];
    setInterval(() => chores.splice(0).forEach((done) => (console.log("chore"), done({ status: 200 }))), 5);
  }
  process.stdout.write(`before ${name}`);
  if (++arrived === 4) release();
  await all;
  await new Promise((resolve) => setTimeout(() => resolve(console.error(`\\nafter ${name}`)), 1));
  return { status: 200 };
};
""",
    "python-fastapi": """
import asyncio, sys
arrived, everyone, chores, tasks = [], asyncio.Event(), asyncio.Queue(), []

async def work():
    while done := await chores.get():
        print("chore")
        done.set()

async def main(request):
    if "fail" in request.query_params:
        raise ValueError(print("last words"))
    if (name := request.query_params.get("name")) is None:
        chores.put_nowait(done := asyncio.Event())
        return str(await done.wait())
    tasks.append(asyncio.create_task(work()))
    print("before", name, end="")
    arrived.append(name)
    if len(arrived) == 4:
        everyone.set()
    await everyone.wait()
    await asyncio.to_thread(sys.stdout.write, f"\\nafter {name}\\n")
    return ""
""",
    "python": """
import flask, gevent, gevent.event, gevent.queue
arrived, everyone, chores = [], gevent.event.Event(), gevent.queue.Queue()

def work():
    for done in chores:
        print("chore")
        done.set()

def main():
    if "fail" in flask.request.args:
        raise ValueError(print("last words"))
    if (name := flask.request.args.get("name")) is None:
        chores.put(done := gevent.event.Event())
        return str(done.wait())
    gevent.spawn(work)
    print("before", name, end="")
    arrived.append(name)
    if len(arrived) == 4:
        everyone.set()
    everyone.wait()
    print(f"\\nafter {name}")
    return ""
""",
}


def requests_of(server, name: str, last: str) -> dict[str, str | None]:
    """The id of each line, by its text, once one has `last` in it."""

    def read() -> dict[str, str | None]:
        lines = map(json.loads, server.run("logs", name, "-o", "json").stdout.splitlines())
        return {line["text"]: line.get("request") for line in lines if line["text"]}

    wait_until(lambda: any(last in text for text in read()))
    return read()


@pytest.mark.parametrize("worker", OVERLAPPING)
def test_calls_that_overlap_in_one_instance_keep_their_ids_and_leftover_work_has_none(server, name, worker):
    env = manifests.variables(WSGI_FRAMEWORK="GEVENT")
    with contextlib.ExitStack() as cleanups:
        objects = manifests.routed_function(
            name, worker, OVERLAPPING[worker], concurrency=1, requestsPerPod=CALLERS, env=env
        )
        cleanups.callback(server.remove, *objects)
        server.apply(*objects)
        url = f"{server.gateway}/{name}"
        calls = [cleanups.enter_context(web.Connection(url)).send(f"?name={it}") for it in range(CALLERS)]
        ids = [call.reply().headers[ID] for call in calls]
        web.get(url)

        wanted = {f"{when} {number}": it for number, it in enumerate(ids) for when in ("before", "after")}
        assert requests_of(server, name, "chore") == wanted | {"chore": None}

        failed = [web.request(f"{url}?fail=1").headers[ID] for _ in range(FAILURES)]
        newest_first = server.run("logs", name, "-o", "json").stdout.splitlines()[::-1]
        first_lines = {line.get("request"): line["text"] for line in map(json.loads, newest_first)}
        assert {first_lines[it] for it in failed} == {"last words"}


@pytest.mark.parametrize("language", ["python"])
def test_a_crash_and_a_timeout_are_noted_under_the_callers_own_id(probe):
    probe.apply().request("/exit", headers={ID: "my own id"})
    assert set(requests_of(probe.server, probe.name, "status 7").values()) == {"my own id"}

    def hang() -> str | None:
        # On a busy machine, the wait for an instance may be what times out.
        reply = probe.request("/spin")
        return reply.headers[ID] if reply.reason == "function_timeout" else None

    probe.apply(functionTimeout=1)
    hung = wait_until(hang)
    wait_until(lambda: probe.server.run("logs", probe.name, "--request", hung).stdout)
