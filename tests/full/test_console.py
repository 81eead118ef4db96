"""The console's page, in Chromium."""

import re
import shutil

import pytest
from harness import manifests, web
from harness.console import login_link
from harness.load import Load
from harness.waiting import PATIENCE
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)>"
GREETER = """
from flask import request

def main():
    text = request.get_data(as_text=True)
    if text == "throw":
        raise LookupError("no such order")
    if text:
        print("got", text)
    return f"VERSION {text}".strip(), 200, {"X-Got": text}
"""
# A function's page, which tries the console's API with a session that it should never have had.
NEIGHBOUR = """async ([api, session]) => {
    const headers = {Authorization: `Bearer ${session}`, "Content-Type": "application/json"};
    const outcome = (call) => call.then((reply) => reply.type, () => "refused");
    return [
        await outcome(fetch(`${api}/workloads`, {headers})),
        await outcome(fetch(`${api}/logout`, {method: "POST", headers, body: "{}"})),
        localStorage.length,
    ];
}"""


@pytest.fixture(scope="module")
def browser():
    """Not for the session, since Playwright holds this thread's event loop meanwhile."""
    chromium = shutil.which("chromium")
    assert chromium, "chromium was not found; run scripts/test --full"
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[only_loopback])


@pytest.fixture
def page(browser, server):
    """Logged in. It must not throw, open an alert, break its own policy or call another origin."""
    flaws = []
    with browser.new_context() as context, login_link(server) as link:
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.on("pageerror", flaws.append)
        page.on("dialog", lambda it: (flaws.append(it.message), it.dismiss()))
        page.on("console", lambda it: "Content Security Policy" in it.text and flaws.append(it.text))
        page.on(
            "request", lambda it: it.url.startswith(f"{server.internal}/console/") or flaws.append(it.url)
        )
        page.goto(link)
        expect(page.get_by_role("heading", name="Workloads")).to_be_visible()
        assert "login" not in page.url
        yield page
    assert not flaws


@pytest.fixture
def deploy(server, name, tmp_path):
    def deploy(version: str, file: str = "greeter.py") -> str:
        (tmp_path / file).write_text(GREETER.replace("VERSION", version))
        return server.deploy(tmp_path / file, "--name", name)

    return deploy


def open_workload(page, name):
    """By the keyboard alone."""
    search = page.get_by_role("searchbox", name="Filter")
    expect(search).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type(name)
    expect(search).to_have_value(name)
    expect(page.locator("tbody a")).to_have_text([name])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def open_tab(page, title):
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=title).click()


def invoke(page, body):
    open_tab(page, "Invoke")
    page.get_by_label("Body").fill(body)
    page.keyboard.press("Control+Enter")
    return page.locator("section", has=page.get_by_role("heading", name="Reply"))


def test_a_function_is_watched_invoked_and_rolled_back(page, deploy, name):
    deploy("one")
    url = deploy("two")
    open_workload(page, name)

    chart = page.get_by_role("figure", name="Requests")
    rate, line = chart.locator(".reading b"), chart.locator(".stroke")
    expect(rate).to_have_text("0")
    flat = line.get_attribute("d")
    with Load(url):
        expect(rate).to_have_text(re.compile("^[1-9]"))
        expect(line).not_to_have_attribute("d", flat)
        expect(page.get_by_role("figure", name="Latency").locator(".reading b")).to_have_text(
            re.compile("s$")
        )

    reply = invoke(page, "throw")
    expect(reply).to_contain_text("500")
    expect(reply).to_contain_text("LookupError: no such order")
    reply.get_by_role("link", name="See its log").click()
    expect(page.get_by_role("log")).to_contain_text("LookupError: no such order")
    expect(invoke(page, "hello").locator("pre")).to_have_text("two hello")
    page.get_by_label("Body").fill("again")
    page.get_by_label("Path").press("Control+Enter")
    expect(reply.locator("pre")).to_have_text("two again")

    open_tab(page, "Revisions")
    page.get_by_role("button", name="Split traffic").click()
    page.get_by_label("Percent for version 1").fill("25")
    expect(page.get_by_role("dialog")).to_contain_text("125% in all")
    page.get_by_label("Percent for version 2").fill("75")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".share")).to_have_text(["75%", "25%"])

    page.get_by_role("button", name="Roll back to version 1").click()
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("status")).to_contain_text("Rolled back to version 1")
    assert {web.get(url).text for _ in range(20)} == {"one"}


def test_a_slow_request_shows_after_quick_ones_have_followed(page):
    quiet, latency = [0] * 30, [None, 20_000, *[None] * 27, 3]
    series = {"step": 2, "times": list(range(0, 60, 2)), "windowP50": 4, "windowP99": 15_000}
    series |= dict.fromkeys(["rate", "errors", "instances", "coldStarts"], quiet)
    series |= {"p50": latency, "p99": latency}
    page.route("**/api/series", lambda route: route.fulfill(json=series))
    chart = page.get_by_role("figure", name="Latency")
    expect(chart.locator(".reading")).to_have_text("4 msp50 · 15 s p99")
    expect(page.locator("figcaption .aside")).to_have_text(
        ["now", "last 1 min", "last 1 min", "now", "last 1 min"]
    )
    expect(chart.locator(".dots").first).to_have_attribute("d", re.compile(r"^M3\.45 0\.00h0"))
    page.get_by_role("group", name="Charts").press("End")
    expect(chart.locator(".reading")).to_have_text("3 msp50 · 3 ms p99")


def test_a_phone_shows_the_errors_and_the_way_back_without_scrolling(page, deploy, name):
    deploy("one")
    deploy("two")
    page.set_viewport_size({"width": 390, "height": 700})
    expect(page.get_by_role("columnheader", name="Errors")).to_be_in_viewport(ratio=1)
    expect(page.locator("tbody a").first).to_be_in_viewport(ratio=1)
    open_workload(page, name)
    open_tab(page, "Revisions")
    expect(page.get_by_role("button", name="Roll back to version 1")).to_be_in_viewport(ratio=1)
    assert page.locator("td code").first.bounding_box()["width"] > 200


def test_a_function_that_cannot_load_says_why(page, server, name):
    objects = manifests.routed_function(name, "python", f"raise ImportError({MARKUP!r})")
    assert server.apply(*objects, check=False).returncode == 1
    page.get_by_role("button", name="Not ready").click()
    open_workload(page, name)
    expect(page.locator(".notice")).to_contain_text(f"ImportError: {MARKUP}")
    expect(page.locator("main img")).to_have_count(0)


def test_markup_in_a_name_a_reply_or_a_log_line_stays_text(page, server, deploy, name):
    # An object's name cannot hold markup, but a file's can, and so can a link.
    deploy("one", file=f"{MARKUP}.py")
    open_workload(page, name)
    images = page.locator("main img")

    def stays_text(locator):
        expect(locator).to_contain_text(MARKUP)
        expect(images).to_have_count(0)

    stays_text(invoke(page, MARKUP))
    stays_text(page.locator(".facts"))
    open_tab(page, "Logs")
    stays_text(page.get_by_role("log"))
    web.get(f"{server.gateway}/{name}", method="POST", body=b"a later line")
    expect(page.get_by_role("log")).to_contain_text("got a later line")
    page.get_by_label("Search the log").fill("ALERT(1")
    expect(page.locator(".line .text")).to_have_text([f"got {MARKUP}"])
    for title, place in ("Revisions", "tbody"), ("Manifest", ".manifest"):
        open_tab(page, title)
        stays_text(page.locator(place))
    open_tab(page, "Triggers")
    expect(page.locator("tbody")).to_contain_text(f"{server.gateway}/{name}")
    open_tab(page, "Build")
    expect(page.get_by_role("heading", name="There is no build")).to_be_visible()

    page.goto(f"{server.internal}/console/#/fission/default/{MARKUP}")
    expect(page.get_by_role("alert")).to_contain_text("There is no function")
    stays_text(page.get_by_role("heading", level=1))


def test_nothing_is_shown_to_another_origin_or_after_logging_out(page, server, deploy, name):
    url = deploy("one")
    session = page.evaluate("localStorage.getItem('hearth.session')")
    neighbour = page.context.new_page()
    neighbour.goto(url)
    assert neighbour.evaluate(NEIGHBOUR, [f"{server.internal}/console/api", session]) == ["refused"] * 2 + [0]
    with neighbour.expect_event("requestfailed") as framing:
        neighbour.set_content(f'<iframe src="{server.internal}/console/"></iframe>')
    assert "BLOCKED_BY_RESPONSE" in framing.value.failure
    neighbour.goto(f"{server.internal}/fission-function/{name}")
    assert neighbour.evaluate("[document.body.textContent, origin]") == ["one", "null"]
    neighbour.close()

    open_workload(page, name)
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_role("heading", name="Log in with a link")).to_be_visible()
    page.goto(f"{server.internal}/console/#login=made-up")
    expect(page.locator("main")).to_contain_text("This link has been used, or has expired")
    expect(page.locator("main")).not_to_contain_text(name)


def test_the_theme_follows_the_system_until_it_is_switched(page):
    root = page.locator("html")
    light = root.evaluate("it => getComputedStyle(it).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(root).not_to_have_css("background-color", light)
    page.get_by_role("button", name="Light or dark").press("Enter")
    page.reload()
    expect(root).to_have_css("background-color", light)
