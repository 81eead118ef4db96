"""One machine under pressure: the bounds on instances, waiting requests, memory and disk."""

import contextlib
import json
import select
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
from e2e import probe
from e2e.containers.boxes import Box, mount, steps
from harness import Server, apps, knative, manifests, wait_until, web
from harness.gate import Arrival

EVICTED = "was stopped, since the server needs room"
MORE_ACTIONS = """
KEPT = []


def fill(query):
    with open(os.path.join(os.environ.get("TMPDIR", "/tmp"), uuid.uuid4().hex), "wb") as file:
        os.posix_fallocate(file.fileno(), 0, int(query["kibibytes"]) << 10)
    return {}


def keep(query):
    KEPT.append(b"x" * MEBIBYTE * int(query["mebibytes"]))
    return hold(query)


def burst(query):
    import time

    end = time.monotonic() + 1
    while time.monotonic() < end:
        pass
    return {}


ACTIONS |= {"/fill": fill, "/keep": keep, "/burst": burst}
"""


class Functions(contextlib.ExitStack):
    """Python probes that share one Environment. Closing it hangs up on their requests."""

    def __init__(self, server: Server):
        super().__init__()
        self.server = server

    def add(self, *names: str, poolsize: int = 1, **spec) -> list[probe.Probe]:
        environment = manifests.environment("python", "python", poolsize=poolsize)
        probes = [self.enter_context(probe.Probe(self.server, name, "python")) for name in names]
        code = probe.source("python") + MORE_ACTIONS
        own = (it for each in probes for it in each.objects(environment, code=code, **spec)[1:])
        self.server.apply(environment, *own)
        return probes

    def instances(self) -> dict[str, int]:
        listed = json.loads(self.server.run("list", "-o", "json").stdout)
        return {it["name"]: it["instances"] for it in listed if it["instances"]}


@pytest.fixture
def start(make_server, gatehouse):
    with contextlib.ExitStack() as stack:
        yield lambda *flags: stack.enter_context(
            Functions(make_server(f"--host-port={gatehouse.port}", *flags))
        )


def own_cgroups(server: Server, controller: str) -> Path:
    """The group above those of its sandboxes."""
    lines = (
        line.split(":", 2) for line in Path(f"/proc/{server.process.pid}/cgroup").read_text().splitlines()
    )
    paths = {names: path.removesuffix("/server").lstrip("/") for _, names, path in lines}
    names = next((it for it in paths if controller in it.split(",")), "")
    folder = Path("/sys/fs/cgroup", names, paths[names], f"hearth-{server.process.pid}")
    if not folder.is_dir():
        pytest.skip(f"hearth has no {controller} cgroup of its own here")
    return folder


def test_the_instance_that_has_been_idle_longest_makes_room_and_only_once_there_is_none(start):
    functions = start("--max-instances=2")
    older, newer, third = functions.add("older", "newer", "third")
    kept = newer.get()["instance"]
    older.get()
    assert newer.get()["instance"] == kept
    assert functions.instances() == {"older": 1, "newer": 1}

    third.get()
    assert functions.instances() == {"newer": 1, "third": 1}
    assert newer.get()["instance"] == kept
    assert EVICTED in older.logs() and EVICTED not in newer.logs()
    assert "all 2 places for instances are taken" in functions.server.stderr()

    [added] = functions.add("added")
    added.get()


def test_busy_instances_stay_and_a_function_with_none_gets_the_next_place(start, gate):
    functions = start("--max-instances=2")
    [hog, quiet], [hasty] = functions.add("hog", "quiet"), functions.add("hasty", functionTimeout=1)
    held = [hog.hold(gate) for _ in range(6)]
    first, second = gate.arrivals(2)
    refused = hasty.request()
    assert (refused.status, refused.reason) == (503, "at_capacity")
    assert "--max-instances" in hasty.logs()
    hog.wait_for(instances=2, waiting=4)

    # Its request is younger than all that wait at the hog.
    waiting = quiet.connect().send("/")
    quiet.wait_for(waiting=1)
    first.release()
    assert waiting.reply().status == 200
    second.release()
    for _ in range(4):
        gate.arrival().release()
    assert [it.reply().status for it in held] == [200] * 6


def test_services_and_their_minimums_share_one_place(make_server):
    server = make_server("--max-instances=1")
    apps.load(server)
    kept = Box(server, "kept").serve(annotations=knative.scaling(min_scale=1))
    other = Box(server, "other").serve()
    for box in (kept, other, kept):
        web.get(box.url)
    assert (kept.condition()["status"], other.condition()["status"]) == ("True", "True")
    assert EVICTED in server.logs("kept") and EVICTED in server.logs("other")


def test_a_function_that_dies_of_every_request_leaves_room_for_others(start):
    functions = start("--max-instances=2")
    crashing, sound = functions.add("crashing", "sound")
    reasons, done = [], Event()

    def crash() -> None:
        while not done.is_set():
            reasons.append(crashing.request("/exit").reason)

    with ThreadPoolExecutor(3) as threads:
        callers = [threads.submit(crash) for _ in range(3)]
        try:
            wait_until(lambda: sound.get() and len(reasons) > 12)
        finally:
            done.set()
    assert [it.result() for it in callers] == [None] * 3 and set(reasons) == {"instance_exited"}
    crashing.get()


def test_a_flood_fills_three_quarters_of_the_room_to_wait_and_others_the_rest(start, gate):
    functions = start("--max-waiting=4")
    flooded, other, last = functions.add("flooded", "other", "last", concurrency=1)
    held = [it.hold(gate) for it in (flooded, other, last)]
    arrivals = gate.arrivals(3)
    held += [flooded.connect().send("/") for _ in range(3)]
    flooded.wait_for(waiting=3)
    assert flooded.request().reason == "capacity_exceeded"
    held.append(other.connect().send("/"))
    other.wait_for(waiting=1)
    assert last.request().reason == "capacity_exceeded"
    for arrival in arrivals:
        arrival.release()
    assert [it.reply().status for it in held] == [200] * 7


def test_short_of_memory_idle_instances_go_and_then_spares_but_no_busy_one(start, gate):
    functions = start("--max-memory=320")
    group = own_cgroups(functions.server, "memory")
    idle, growing = functions.add("idle", "growing", concurrency=1)
    instance = idle.get()["instance"]

    def grow_to(mebibytes: int) -> tuple[web.Connection, Arrival]:
        stat = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        names = ("total_rss", "total_shmem") if "total_rss" in stat else ("anon", "shmem")
        used = sum(int(stat[name]) for name in names)
        caller = growing.connect().send(f"/keep?mebibytes={mebibytes - (used >> 20)}&{gate.query}")
        return caller, gate.arrival()

    growing.get()
    wait_until(lambda: len(functions.server.workers()) >= 3)
    # The reserve begins at 280 MiB.
    grow_to(260)[1].release()
    assert idle.get()["instance"] == instance
    held, arrival = grow_to(305)
    wait_until(lambda: "the pools were emptied" in functions.server.stderr())
    wait_until(lambda: EVICTED in idle.logs())
    arrival.release()
    assert held.reply().status == 200
    wait_until(lambda: EVICTED in growing.logs())
    assert idle.get()["instance"] != instance


def test_a_leak_past_the_bound_ends_only_the_instance_that_has_it(start, gate):
    functions = start("--max-memory=256")
    own_cgroups(functions.server, "memory")
    leaking, bystander = functions.add("leaking", "bystander")
    held = bystander.hold(gate)
    arrival = gate.arrival()
    assert leaking.get("/allocate", mebibytes=128)["mebibytes"] == 128
    assert leaking.request("/allocate?mebibytes=257").reason == "out_of_memory"
    arrival.release()
    assert held.reply().status == 200
    assert {it.read("oom_score_adj") for it in functions.server.workers()} <= {"1000\n", ""}


def split_shares(server: Server) -> int:
    group, files = own_cgroups(server, "cpu"), {"*/cpu.shares": 1024, "*/cpu.weight": 100}
    return sum(int(it.read_text()) <= whole / 2 for name, whole in files.items() for it in group.glob(name))


def test_instances_that_compute_side_by_side_split_one_share_of_the_cpu(start):
    functions = start("--max-instances=3")
    spinning, other = functions.add("spinning", "other", poolsize=0)
    other.get()
    callers = [spinning.connect().send("/spin") for _ in range(3)]
    wait_until(lambda: split_shares(functions.server) >= 2)
    assert not select.select([it.http.sock for it in callers], [], [], 0)[0]
    other.get()


def test_their_shares_are_whole_again_after_the_burst(start):
    functions = start("--max-instances=2")
    [bursting] = functions.add("bursting", poolsize=0)

    def is_split_by_a_burst() -> bool:
        seen = False
        for caller in [bursting.connect().send("/burst") for _ in range(3)]:
            assert caller.reply().status == 200
            seen |= split_shares(functions.server) == 2
        return seen

    wait_until(is_split_by_a_burst)
    wait_until(lambda: split_shares(functions.server) == 0)
    assert functions.instances() == {"bursting": 2}


def test_tmp_in_memory_is_full_at_its_size(start):
    [function] = start().add("filling")
    function.get("/fill", kibibytes=511 << 10)
    assert function.request(f"/fill?kibibytes={2 << 10}").reason == "function_error"
    wait_until(lambda: "No space left" in function.logs())


def test_tmp_on_disk_past_the_bound_ends_the_instance(start):
    under, over = start("--max-scratch=2", "--isolation=landlock").add("under", "over")
    kept = under.get("/fill", kibibytes=2000)["instance"]
    over.get("/fill", kibibytes=2100)
    wait_until(lambda: "temporary folder passed the server's --max-scratch of 2 MiB" in over.logs())
    assert under.get()["instance"] == kept


def test_a_containers_folders_on_disk_have_a_bound_though_they_name_none(make_server):
    server = make_server("--max-scratch=2")
    apps.load(server)
    knative.configure(server, "observability", {"logging.enable-var-log-collection": "true"})
    container, volumes = steps(volumeMounts=[mount("own", "/own")]), [{"name": "own", "emptyDir": {}}]
    under, volume, log = (
        Box(server, it).create(container, volumes=volumes) for it in ("under", "vol", "log")
    )
    for path in ("/own/file", "/var/log/.hidden"):
        under.ready().do("fill", path, 1)
    volume.ready().request("fill", "/own/file", 3)
    log.ready().request("fill", "/var/log/.hidden", 3)
    wait_until(lambda: "volume own passed the server's --max-scratch" in server.logs("vol"))
    wait_until(lambda: "/var/log passed the server's --max-scratch" in server.logs("log"))
    assert web.get(f"{under.url}/box/stat?path=/own/file")


@pytest.mark.parametrize(
    "flag", ["--max-instances=0", "--max-memory=63", "--max-waiting=0", "--max-scratch=0"]
)
def test_a_bound_that_leaves_no_room_is_refused(make_server, flag):
    server = make_server(flag, start=False)
    server.launch()
    assert server.wait() == 2
    assert flag.partition("=")[0] in server.stderr()
