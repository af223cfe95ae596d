"""Cassettes as other projects' recorders really write them."""

import base64
import gzip
import json
import struct
import zlib

import brotli
import pytest
import yaml
import zstandard
from support import cli

from prefixlint.audit import streams

THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "one"}
REPLY = {"role": "assistant", "content": [THOUGHT, {"type": "text", "text": "Yes."}]}
ANSWER = {**REPLY, "stop_reason": "end_turn", "usage": {}}
FIRST = {"model": "claude-fable-5-1", "messages": [{"role": "user", "content": "One. (Be brief.)"}]}
SECOND = {**FIRST, "messages": [{"role": "user", "content": "One."}, REPLY, {"role": "user", "content": "Two."}]}
DATA = json.dumps(ANSWER).encode()


def frame(event):
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", len(payload) + 16, 0)
    head = prelude + struct.pack(">I", zlib.crc32(prelude)) + payload
    return head + struct.pack(">I", zlib.crc32(head))


RESPONSES = {
    "parsed": {"parsed_body": ANSWER},
    "typed": {"body": {"type": "json", "content": ANSWER}, "status": 200},
    "typed stream": {"body": {"type": "text", "content": streams.write(streams.split(ANSWER))}},
    "brotli": {"body": {"string": brotli.compress(DATA)}, "headers": {"Content-Encoding": ["br"]}},
    "zstd": {"body": {"string": zstandard.compress(DATA)}, "headers": {"content-encoding": ["zstd"]}},
    "bedrock": {
        "body": {"string": b"".join(map(frame, streams.split(ANSWER)))},
        "headers": {"content-type": ["application/vnd.amazon.eventstream"]},
    },
}


def audited(folder, *exchanges, pack=bytes):
    interactions = [
        {
            "request": {"method": "POST", "uri": "http://127.0.0.1/v1/messages", "parsed_body": body},
            "response": response,
        }
        for body, response in exchanges
    ]
    (folder / "cassette").write_bytes(pack(yaml.safe_dump({"interactions": interactions}).encode()))
    return json.loads(cli("audit", "--format", "json", folder / "cassette").stdout)


@pytest.mark.parametrize("layout", RESPONSES)
def test_an_edit_that_only_the_reply_shows_is_found(tmp_path, layout):
    report = audited(tmp_path, (FIRST, RESPONSES[layout]), (SECOND, {}), pack=gzip.compress)
    assert [(finding["line"], finding["severity"]) for finding in report["findings"]] == [(2, "error")] and not report[
        "errors"
    ]


def test_a_reply_that_cannot_be_read_is_named(tmp_path):
    damaged = {"body": {"string": b"\xff" * 9}, "headers": {"content-encoding": ["br"]}}
    report = audited(tmp_path, (FIRST, damaged))
    assert report["summary"]["requests"] == 1 and "its reply was not read" in report["errors"][0]["message"]


def test_the_recorded_answer_outranks_the_prediction(tmp_path):
    cleared = {"parsed_body": {**ANSWER, "input_transformations": []}}
    [found] = audited(tmp_path, (FIRST, RESPONSES["parsed"]), (SECOND, cleared))["findings"]
    assert found["severity"] == "warning" and "the API keeps the thinking" in found["message"]


def test_the_last_sentence_of_the_400_names_the_cause(tmp_path):
    message = "messages.1.content.0: The block is bound to a different conversation. The `system` prompt differs."
    [found] = audited(tmp_path, (SECOND, {"parsed_body": {"message": message}}))["findings"]
    assert (found["rule"], found["request_path"]) == ("system-reassigned", "system")
