"""What only Kubeless's Node.js functions have, through the whole of hearth: TypeScript and CloudEvents."""

import json

from harness import wait_until
from harness.kubeless import function

TYPESCRIPT = """
    type Event = { data: { fail?: boolean } };

    export const handle = async ({ data }: Event): Promise<string> => {
      if (data.fail) throw new RangeError("boom");
      return "typed";
    };
"""


def test_typescript_is_bundled_and_its_errors_name_its_lines(home):
    home.deploy(function("it", "node", {"src/main.ts": TYPESCRIPT}, handler="src/main.handle"))
    assert home.call("it").text == "typed"
    reply = home.call("it", "POST", body=b'{"fail": true}', headers={"Content-Type": "application/json"})
    assert reply.status == 500
    wait_until(lambda: "RangeError: boom (src/main.ts, line 4)" in home.log("it"))

    ready = home.outcome(function("it", "node", {"main.ts": "// a\nconst a: = 1;"}))
    assert (ready["status"], ready["reason"]) == ("False", "BuildFailed")
    for text in (ready["message"], home.get("Function", "it")["status"]["buildlog"]):
        assert 'main.ts:2:10: error: Unexpected "="' in text
    assert home.call("it").text == "typed"


def test_each_runtime_gets_its_kind_of_event(home):
    code = "exports.handle = (event, context) => [event.eventID, event.data, context.runtime];"
    home.deploy(function("cloud", "nodejsCE8", code), function("plain", "nodejs_distroless8", code))
    headers = {"CE-EventID": "7", "Content-Type": "text/plain"}
    replies = [home.call(it, "POST", body=b"text", headers=headers) for it in ("cloud", "plain")]
    assert [json.loads(it.text) for it in replies] == [
        ["7", "text", "nodejsCE8"],
        [None, "text", "nodejs_distroless8"],
    ]
