"""The relay changes nothing on the way to the API, and hides nothing."""

import http.client
import json
import os
import socket
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment

import pytest

from prefixlint.check.settings import Settings
from prefixlint.runtime import loopback, recording, relay

BODY = json.dumps({"model": "claude-fable-5-1", "messages": [{"role": "user", "content": "Hi."}]}).encode()


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@contextmanager
def asking(variables, *headers):
    base = urlsplit(variables["ANTHROPIC_BASE_URL"])
    with closing(http.client.HTTPConnection(base.netloc)) as connection:
        connection.putrequest("POST", f"{base.path}/messages")
        for header in (*headers, ("content-length", len(BODY))):
            connection.putheader(*header)
        connection.endheaders(BODY)
        yield connection


def test_the_path_and_each_line_of_a_header_arrive(tmp_path):
    arrived = []

    class Api(BaseHTTPRequestHandler):
        def do_POST(self):
            arrived.append((self.path, self.headers.get_all("anthropic-beta"), loopback.body_of(self)))
            self.send_response(200)
            self.end_headers()

    with (
        loopback.listening(Api) as port,
        relay.relaying(f"http://127.0.0.1:{port}/v1", str(tmp_path), print) as variables,
        asking(variables, ("anthropic-beta", "first"), ("anthropic-beta", "second")) as connection,
    ):
        connection.getresponse().read()
    assert arrived == [("/v1/messages", ["first", "second"], BODY)]
    with (tmp_path / "capture").open("wb") as capture:
        recording.audit(tmp_path, Settings(), capture)
    assert "first,second" in (tmp_path / "capture").read_text()


@pytest.mark.parametrize("path", ["/messages", "/v1/messages"])
def test_the_api_gets_its_version_once(path):
    assert relay.upstream_path(urlsplit(relay.API), path) == "/v1/messages"


def test_no_proxy_for_any_host_stays_so(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with relay.relaying("http://127.0.0.1:9", str(tmp_path), print) as variables:
        assert proxy_bypass_environment("service.invalid", {"no": variables["no_proxy"]})


def test_it_says_why_it_cannot_connect(tmp_path):
    said = []
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with (
            relay.relaying(f"http://127.0.0.1:{closed.getsockname()[1]}", str(tmp_path), said.append) as variables,
            asking(variables) as connection,
            pytest.raises(ConnectionError),
        ):
            connection.getresponse()
    assert "refused" in said[0] and "could not reach" in recording.audit(tmp_path, Settings()).refusals[0]


def test_it_ends_while_an_abandoned_request_has_no_answer(tmp_path):
    said = []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with relay.relaying(url, str(tmp_path), said.append) as variables, asking(variables):
            held, _ = silent.accept()
        with held:
            assert said == []
