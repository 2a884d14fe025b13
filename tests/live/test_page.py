import json
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from live_rig import Command, find_browser, open_browser, wait_for

import echoform
from echoform.joining import join
from echoform.live.server import PageServer


@pytest.fixture(scope="module")
def server():
    with PageServer(0) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    if not find_browser():
        pytest.skip("the page's test needs chromium and chromedriver on the path")
    with open_browser() as browser:
        yield browser


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/", {}, 200),
        ("/events", {"Host": "localhost:8000", "Sec-Fetch-Site": "same-origin"}, 200),
        ("/events", {"Host": "rebound.example"}, 403),
        ("/events", {"Host": "localhost.example"}, 403),
        ("/events", {"Origin": "http://other.example"}, 403),
        ("/events", {"Origin": "null"}, 403),
        ("/page.js", {"Sec-Fetch-Site": "cross-site"}, 403),
        ("/../server.py", {}, 404),
    ],
)
def test_only_its_own_page_is_answered(server, path, headers, status):
    assert server.server_address[0] == "127.0.0.1"
    connection = HTTPConnection(*server.server_address)
    connection.request("GET", path, headers=headers)
    assert connection.getresponse().status == status
    connection.close()


def text(browser, name):
    return browser.execute_script("return document.getElementById(arguments[0]).innerText", name)


def colours(browser, selector):
    return browser.execute_script(
        """const c = document.querySelector(arguments[0]);
        const pixels = c.getContext("2d").getImageData(0, 0, c.width, c.height).data;
        return new Set(new Uint32Array(pixels.buffer)).size""",
        selector,
    )


def test_the_page_draws_people_and_asks_nobody_else(browser, pair, tmp_path):
    path = tmp_path / "<img src=x onerror=alert(1)>.h5"
    echoform.write(join([pair] * 10), path)
    with Command("live", path, "--model", "pose") as command:
        browser.get(command.address)
        wait_for(lambda: text(browser, "summary") == "2 people")
        wait_for(lambda: colours(browser, ".waterfall canvas") > 20)
        wait_for(lambda: colours(browser, "#picture") > 100)
        wait_for(lambda: "\N{EN DASH}" not in [text(browser, n) for n in ("rate", "loss", "delay")])
        assert text(browser, "source") == str(path)
        assert browser.find_element("id", "simulated").is_displayed()
        assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]
    wait_for(lambda: text(browser, "state") == "Stopped" and colours(browser, "#picture") <= 2)
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
    asked = {r["request"]["url"] for r in requests if r["documentURL"] == command.address}
    assert len(asked) >= 5 and all(url.startswith(command.address) for url in asked)


def test_an_acceptance_does_not_stay_on_the_page(browser):
    with PageServer(0) as server:
        about = {"source": "", "task": "face", "name": "<b>ada", "attempt_seconds": 0.5}
        server.publish("about", about)
        browser.get(server.address)
        wait_for(lambda: text(browser, "result-title") == "Is this <b>ada?")
        frame = {"status": "ok", "accepted": True, "score": 2, "threshold": 1, "reason": "it fits"}

        def is_accepted():
            server.publish("frame", frame | {"sent": time.time()})
            return text(browser, "headline") == "Accepted"

        wait_for(is_accepted)
        wait_for(lambda: text(browser, "headline") == "Not accepted")


def test_another_sites_page_cannot_listen(browser, server):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    listen = """const [address, done] = arguments;
        fetch(address + "events", {mode: "no-cors"}).then(() => done("heard"), () => {
            const events = new EventSource(address + "events");
            [events.onopen, events.onerror] = [() => done("heard"), () => done("refused")];
        })"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as other:
        threading.Thread(target=other.serve_forever, args=[0.05], daemon=True).start()
        browser.get(f"http://127.0.0.1:{other.server_port}/")
        assert browser.execute_async_script(listen, server.address) == "refused"
        other.shutdown()
