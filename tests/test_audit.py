import copy
import json
import re

import loopback
import pytest
from support import ROOT, cli

from prefixlint.audit import capture
from prefixlint.audit.threads import Threads

TOOLS = [{"name": name, "input_schema": {}} for name in "ab"]


def user(text):
    return {"role": "user", "content": text}


def turn(tag):
    return [{"type": "thinking", "thinking": "", "signature": tag}, {"type": "text", "text": f"reply {tag}"}]


def request(count, name="", **more):
    """The request of a conversation that has had `count` replies."""
    pairs = ((user(f"{name}q{n}"), {"role": "assistant", "content": turn(f"{name}{n}")}) for n in range(count))
    messages = [*(message for pair in pairs for message in pair), user(f"{name}q{count}")]
    return {"model": "claude-fable-5-1", "system": "Help.", "tools": TOOLS, "messages": messages, **more}


def audit(*records):
    text = "".join(record if isinstance(record, str) else json.dumps(record) + "\n" for record in records)
    return json.loads(cli("audit", "-", "--format", "json", input=text).stdout)


def verdicts(*records):
    return [
        (finding["line"], finding["rule"], finding["request_path"], finding["severity"])
        for finding in audit(*records)["findings"]
    ]


def edited(change):
    body = copy.deepcopy(request(4))
    change(body, body["messages"])
    return body


def strip(messages):
    for message in messages:
        if message["role"] == "assistant":
            del message["content"][0]


@pytest.mark.parametrize(
    ("change", "rule", "path", "severity"),
    [
        (lambda b, m: b.update(system="Other."), "system-reassigned", "system", "error"),
        (lambda b, m: b.update(tools=TOOLS[:1]), "tools-changed", "tools", "error"),
        (lambda b, m: b.update(tools=TOOLS[::-1]), "unstable-order", "tools", "note"),
        (lambda b, m: m.__delitem__(slice(2)), "history-truncated", "messages.0", "error"),
        (lambda b, m: m.__setitem__(slice(3), [user("summary")]), "history-compacted", "messages.0", "error"),
        (lambda b, m: m.insert(2, user("extra")), "history-inserted", "messages.2", "error"),
        (lambda b, m: m[2].update(content="new"), "history-rewritten", "messages.2.content.0", "error"),
        (lambda b, m: m[6].update(content="bare"), "ephemeral-message", "messages.6.content.0", "error"),
        (lambda b, m: strip(m[3:4]), "thinking-dropped", "messages.5.content.0", "error"),
        (lambda b, m: m.insert(8, {"role": "system", "content": "x"}), "system-misplaced", "messages.8", "error"),
        (lambda b, m: (strip(m), b.update(system="Other.")), "system-reassigned", "system", "note"),
    ],
)
def test_each_break_is_named(change, rule, path, severity):
    assert verdicts(request(3), edited(change)) == [(2, rule, path, severity)]


@pytest.mark.parametrize(
    "change",
    [
        lambda b, m: b.update(model="claude-opus-5-6", max_tokens=5),
        lambda b, m: b.update(system=[{"type": "text", "text": " Help.\n", "cache_control": {"type": "ephemeral"}}]),
        lambda b, m: b.update(tools=[*TOOLS, {"name": "c", "defer_loading": True}]),
        lambda b, m: m.__setitem__(slice(4, None), [user("another way")]),
        lambda b, m: strip(m[:4]),
        lambda b, m: (strip(m), m.__delitem__(slice(2))),
        lambda b, m: (m[7]["content"].insert(0, {"type": "compaction", "content": "s"}), m.__delitem__(slice(6))),
    ],
    ids=["model", "spelling", "deferred", "rewind", "front thinking", "stripped tail", "compaction"],
)
def test_what_is_no_edit(change):
    assert verdicts(request(3), edited(change)) == []


def test_interleaved_conversations_are_kept_apart():
    records = [request(count, name, system=name) for count in range(3) for name in "xyz"]
    records[7]["system"] = "y 12:00"
    result = audit(*records)
    assert result["summary"]["conversations"] == 3
    assert [(finding["line"], finding["related"][0]["line"], finding["diff"]) for finding in result["findings"]] == [
        (8, 5, "- y\n+ y 12:00")
    ]


def test_two_conversations_may_open_with_the_same_words():
    assert verdicts(*(request(count, system=name) for count in range(2) for name in "xy")) == []


def test_input_transformations_are_read_and_a_model_switch_is_no_fault():
    def answered(reason):
        change = {"type": "thinking_dropped", "path": "messages.1.content.0", "reason": f"{reason}_binding_mismatch"}
        return {"request": request(1), "response": {"content": turn("n"), "input_transformations": [change]}}

    assert verdicts(answered("prefix")) == [(1, "thinking-dropped", "messages.1.content.0", "warning")]
    assert verdicts(answered("model")) == []


def test_a_blind_retry():
    refused = {"request": request(1), "response": {"error": {"message": f"messages.1: {loopback.MISMATCH}"}}}
    assert [rule for _, rule, _, _ in verdicts(refused, refused)] == ["history-rewritten", "blind-retry"]


def test_bad_lines_are_named_and_the_rest_read(monkeypatch):
    monkeypatch.setattr(capture, "MAX_LINE_BYTES", 2_000)
    lines = [
        "\ufeff" + json.dumps(request(1)) + "\r\n",
        "\n",
        "{\n",
        "[1]\n",
        "x" * 5_000 + "\n",
        request(2, system=""),
    ]
    result = audit(*lines)
    assert [error["line"] for error in result["errors"]] == [3, 4, 5]
    assert [finding["line"] for finding in result["findings"]] == [6]
    assert cli("audit", "-", input="{\n").exit_code == 1


def test_memory_is_bounded_and_says_so():
    threads = Threads(max_bytes=30_000)
    for number in range(100):
        threads.remember(capture.read(number, json.dumps(request(1, f"c{number}")).encode()).sent)
    assert threads.size <= 30_000
    assert threads.forgotten == 100 - len(threads.open)
    assert len(threads.index) < 30


@pytest.mark.parametrize(("returning", "status"), [([], 0), ([request(1, "c0")], 1)])
def test_a_request_whose_conversation_was_forgotten_is_no_pass(returning, status, monkeypatch):
    monkeypatch.setattr("prefixlint.audit.auditor.Threads", lambda: Threads(max_bytes=30_000))
    records = [*(request(0, f"c{number}") for number in range(100)), *returning]
    done = cli("audit", "-", input="".join(json.dumps(record) + "\n" for record in records))
    assert (done.exit_code, "1 request could not be checked" in done.stderr) == (status, bool(status))


def test_the_documented_recipe_captures_a_break(project):
    recipe = re.search(r"```python\n(.*?)```", (ROOT / "docs/audit.md").read_text(), re.S)[1]
    with loopback.serving(loopback.Api(enforces=False)):
        names = {}
        exec(recipe, names)
        create = {"model": "claude-fable-5-1", "max_tokens": 9, "messages": [user("one")]}
        reply = names["client"].messages.create(system="First.", **create)
        create["messages"] += [{"role": "assistant", "content": reply.content}, user("two")]
        with names["client"].messages.stream(system="Second.", **create) as stream:
            assert stream.get_final_text() == "answer 1"
    assert "error[system-reassigned]" in cli("audit", "capture.jsonl").stdout


def test_a_tool_that_a_search_loaded_is_bound():
    found = {
        "type": "tool_search_tool_result",
        "content": {"tool_references": [{"type": "tool_reference", "tool_name": "x"}]},
    }
    bodies = [request(n, tools=[*TOOLS, {"name": "x", "description": str(n), "defer_loading": True}]) for n in (1, 2)]
    assert verdicts(*bodies) == []
    for body in bodies:
        body["messages"][1]["content"].insert(0, found)
    assert verdicts(*bodies) == [(2, "tools-changed", "tools", "error")]


def test_a_null_compaction_hides_no_edit():
    later = request(2)
    later["messages"][0] = user("edited")
    later["messages"][3]["content"].insert(0, {"type": "compaction", "content": None})
    assert [verdict[3] for verdict in verdicts(request(1), later)] == ["error"]


@pytest.mark.parametrize(("query", "count"), [("X-Amz-Signature", 0), ("sig", 0), ("page", 1)])
def test_a_link_that_is_signed_anew_is_no_edit(query, count):
    bodies = [request(1), request(2)]
    for n, body in enumerate(bodies):
        body["messages"][0] = user(
            [{"type": "image", "source": {"type": "url", "url": f"https://a.example/a?{query}={n}"}}]
        )
    assert len(verdicts(*bodies)) == count


def test_what_the_api_reports_on_a_thread_is_shown():
    dropped = {"type": "thinking_dropped", "path": "messages.1.content.0", "reason": "prefix_binding_mismatch"}
    record = {"request": request(0, thread={"type": "continue"}), "response": {"input_transformations": [dropped]}}
    assert verdicts(record) == [(1, "thinking-dropped", "messages.1.content.0", "warning")]


def test_toolsets_are_told_apart_by_their_server():
    toolsets = [{"type": "mcp_toolset", "mcp_server_name": name} for name in "ab"]
    assert verdicts(request(1, tools=toolsets), request(2, tools=toolsets[1:])) == [
        (2, "tools-changed", "tools", "error")
    ]


def test_a_mock_that_repeats_its_signature_breaks_nothing():
    records, said = [], {"content": turn("canned")}
    for name in "ab":
        messages = []
        for n in range(3):
            messages = [*messages, user(f"{name}{n}")]
            records.append({"request": request(0, system=name) | {"messages": messages}, "response": said})
            messages = [*messages, {"role": "assistant", **said}]
    assert verdicts(*(records[n] for n in (0, 3, 1, 4, 2, 5))) == []
