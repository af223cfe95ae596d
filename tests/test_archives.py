"""`audit` reads VCR cassettes and HAR files."""

import base64
import json
import os

import loopback
import pytest
import requests
import vcr
from support import cli


def talk(stream):
    """Skips the empty thinking, which only the recorded replies can show."""
    history, api = [], loopback.Api(enforces=False)
    with loopback.serving(api):
        for question in "ab":
            history.append({"role": "user", "content": question})
            body = {"model": "claude-fable-5-1", "messages": history, "stream": stream}
            yield requests.post(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json=body)
            blocks = api.exchanges[-1]["response"]["content"]
            history.append({"role": "assistant", "content": [block for block in blocks if block.get("thinking") != ""]})


def audited(name):
    return [
        (finding["rule"], finding["line"])
        for finding in json.loads(cli("audit", "--format", "json", name).stdout)["findings"]
    ]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("form", ["yaml", "json"])
def test_a_cassette(form, stream, project):
    with vcr.use_cassette(f"tape.{form}", serializer=form):
        list(talk(stream))
    assert audited(f"tape.{form}") == [("thinking-dropped", 2)]


@pytest.mark.parametrize("stream", [False, True])
def test_a_har_file_with_other_traffic(stream, project):
    entries = [
        {
            "request": {
                "method": "POST",
                "url": response.url,
                "headers": [],
                "postData": {"text": response.request.body.decode()},
            },
            "response": {"content": {"encoding": "base64", "text": base64.b64encode(response.content).decode()}},
        }
        for response in talk(stream)
    ]
    page = {"request": {"method": "GET", "url": "http://127.0.0.1/"}, "response": {}}
    (project / "a.har").write_text(json.dumps({"log": {"entries": [page, *entries]}}), encoding="utf-8-sig")
    assert audited("a.har") == [("thinking-dropped", 3)]


@pytest.mark.parametrize("text", ['{"log": {"entries": [', "interactions: !!python/object/apply:os.getcwd []"])
def test_a_broken_or_hostile_file_is_refused_by_name(text, project):
    (project / "a").write_text(text)
    result = cli("audit", "a")
    assert (result.exit_code, "not a whole HAR file or VCR cassette" in result.stderr) == (2, True)


def har(project, url, body):
    entry = {"request": {"method": "POST", "url": url, "headers": [], "postData": {"text": json.dumps(body)}}}
    (project / "a.har").write_text(json.dumps({"log": {"entries": [entry | {"response": {"content": {}}}]}}))
    return cli("audit", "a.har")


def test_a_request_that_cannot_be_audited_is_no_pass(project):
    result = har(project, "http://127.0.0.1/model/anthropic.claude-fable-5-1/converse", {"messages": []})
    assert (result.exit_code, "cannot be audited" in result.stderr) == (1, True)


def test_a_file_with_no_request_to_claude_is_no_pass(project):
    result = har(project, "http://127.0.0.1/api/v1/messages", {"text": "hello"})
    assert (result.exit_code, "no request to Claude" in result.stderr) == (1, True)
