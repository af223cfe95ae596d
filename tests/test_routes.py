"""The guard on each route, through the real packages. `make frameworks` installs those and runs this."""

import base64
import json
import os
import re
import struct
import subprocess
import sys
import zlib
from urllib.parse import unquote

import loopback
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from support import CORPUS, cli, sources, write

pytestmark = pytest.mark.frameworks
OLD_SDKS = ["0.40.0", "0.75.0", "0.109.1"]
"""The oldest that is served, one that many projects pin, and the first that is known to have middleware."""


def aws_frame(event):
    header = b"\x0b:event-type\x07\x00\x05chunk\x0d:message-type\x07\x00\x05event"
    payload = b'{"bytes":"%s"}' % base64.b64encode(json.dumps(event).encode())
    prelude = struct.pack(">II", 16 + len(header) + len(payload), len(header))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + header + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


class Platforms(loopback.Handler):
    """Also answers as Bedrock and Vertex do, which have the model in the address."""

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        model, is_bedrock = re.search(r"/models?/([\w.-]+)", unquote(self.path)), "/invoke" in self.path
        body = {**json.loads(raw), **({"model": model[1]} if model else {})}
        assert not is_bedrock or self.is_signed(raw)
        betas = ",".join(body.get("anthropic_beta", ())) if is_bedrock else self.headers.get("anthropic-beta", "")
        status, reply = self.server.api.answer(body, betas)
        kind, data = "application/json", json.dumps(reply).encode()
        if status == 200 and self.path.endswith("response-stream"):
            kind, data = "application/vnd.amazon.eventstream", b"".join(map(aws_frame, loopback.events(reply)))
        elif status == 200 and body.get("stream"):
            events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in loopback.events(reply))
            kind, data = "text/event-stream", "".join(events).encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(data)

    def is_signed(self, raw):
        names, signature = re.search(r"SignedHeaders=(\S+), Signature=(\w+)", self.headers["authorization"]).groups()
        headers = {name: self.headers[name] for name in names.split(";")}
        request = AWSRequest("POST", f"http://{self.headers['host']}{self.path}", headers, raw)
        request.context["timestamp"] = self.headers["x-amz-date"]
        signer = SigV4Auth(Credentials("dummy", "dummy"), "bedrock", "us-east-1")
        return signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request) == signature


def converse(command, packages):
    with loopback.serving(api := loopback.Api(), Platforms):
        settings = {"PYTHONPATH": packages}
        done = subprocess.run([sys.executable, *command], env=os.environ | settings, capture_output=True, text=True)
    return api, done


def prove(project, command, packages=""):
    files = sources(CORPUS / "routes")
    write(project, {name: files[name] for name in ("conversation.py", command[0])})
    assert loopback.MISMATCH in converse(command, packages)[0].refusals[0]
    assert cli("guard").exit_code == 0
    api, done = converse(command, packages)
    assert (done.returncode, api.refusals) == (0, []), done.stderr
    last = api.exchanges[-1]["request"]
    assert len({at for at, *_ in loopback.seals(last)}) == 3 and list(loopback.tools_on_offer(last)) == ["find"]
    assert "The guard" not in done.stderr


def installed(requirement, tmp_path_factory):
    """In a folder of its own, since it needs another release of the SDK than the tests do."""
    folder = tmp_path_factory.mktemp("packages")
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", folder, requirement]
    subprocess.run(install, check=True, capture_output=True)
    return str(folder)


@pytest.fixture(scope="module", params=[*OLD_SDKS, "newest"])
def sdk(request, tmp_path_factory):
    return "" if request.param == "newest" else installed(f"anthropic=={request.param}", tmp_path_factory)


@pytest.mark.parametrize("platform", ["api", "bedrock", "vertex"])
def test_the_sdk_on_each_platform(project, sdk, platform):
    prove(project, ["sdk.py", platform], sdk)


@pytest.mark.parametrize("program", sorted(path.name for path in (CORPUS / "routes").glob("by_*.py")))
def test_each_library(project, program, tmp_path_factory):
    prove(project, [program], installed("any-llm-sdk", tmp_path_factory) if program == "by_any_llm.py" else "")
