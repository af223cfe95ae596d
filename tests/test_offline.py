"""`run` lets nothing out that may be for Claude, keeps no credential, and passes only what it saw."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import CHAT, prefixlint_process, run_offline, write

from prefixlint.runtime.probe import credentials, routes

ASKS = '\n\nfor question in "abcd":\n    ask(question)\n'
SETUP = """\
import anthropic, gzip, http.client, httpx2, json, os, requests, urllib3
URL = os.environ["GATEWAY"]
BODY = {"model": "claude-fable-5-1", "max_tokens": 9, "messages": [{"role": "user", "content": "private"}]}
DATA = json.dumps(BODY).encode()
"""
SENDERS = [
    'requests.post(URL + "/v1/messages", gzip.compress(DATA), headers={"content-encoding": "gzip"})',
    'requests.post(URL + "/llm/v1/messages", iter([DATA]))',
    'httpx2.post(URL + "/v1/messages/", json=BODY)',
    'httpx2.post(URL + "/any/path", json=BODY)',
    'httpx2.post(URL + "/v1/chat/completions", json={**BODY, "model": "smart"})',
    'urllib3.request("POST", URL + "/v1/chat/completions", json=BODY, retries=False)',
    'http.client.HTTPConnection(URL[7:]).request("POST", "/ask", DATA)',
    'anthropic.Anthropic(base_url=URL, api_key="dummy", max_retries=0).beta.files.upload(file=("a", b"private"))',
]


@pytest.fixture
def gateway(monkeypatch):
    """The paths that arrive at a loopback server, which refuses each request and quotes its key."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            paths.append(self.path)
            self.send_response(401)
            self.end_headers()
            self.wfile.write(json.dumps({"error": {"message": f"{self.headers['x-api-key']} is wrong"}}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("GATEWAY", f"http://127.0.0.1:{server.server_port}")
        yield paths
        server.shutdown()


def attempts(senders):
    return SETUP + "".join(f"try:\n    {sender}\nexcept Exception:\n    pass\n" for sender in senders)


def faults(report):
    return " ".join(error["message"] for error in report["errors"])


@pytest.mark.parametrize(("start", "senders"), [("", SENDERS), ("PYTHONPATH=.", SENDERS[:5] + SENDERS[-1:])])
def test_only_other_traffic_gets_out(start, senders, gateway, project):
    other = 'requests.post(URL + "/other/chat/completions", json={**BODY, "model": "gpt-5"})'
    write(project, {"a.py": attempts([*senders, other])})
    done = prefixlint_process("run", "--offline", "--", "sh", "-c", f"{start} {sys.executable} a.py")
    assert (gateway, done.returncode, "stopped" in done.stderr) == (["/other/chat/completions"], 1, True)


@pytest.mark.parametrize(("path", "arrived"), [("/orders", ["/orders"]), ("/v1/messages", [])])
def test_plain_http_in_a_tunnel_is_judged_like_any_other(path, arrived, gateway, project):
    tunnelled = f"""
to = http.client.HTTPConnection(os.environ["http_proxy"][7:])
to.set_tunnel(URL[7:])
to.request("POST", "{path}", DATA if "v1" in "{path}" else iter([b"order"]))
print(to.getresponse().status)
"""
    write(project, {"a.py": SETUP + tunnelled})
    done = prefixlint_process("run", "--offline", "--", sys.executable, "-I", "a.py")
    assert (gateway, done.stdout[:3]) == (arrived, "401" if arrived else "200")


def test_tls_in_a_tunnel_is_stopped_on_any_port(gateway, project):
    write(project, {"a.py": attempts(['requests.post(URL.replace("http", "https"), json=BODY)'])})
    done = prefixlint_process("run", "--offline", "--", sys.executable, "-I", "a.py")
    assert "a request to 127.0.0.1 was stopped" in done.stderr


SAVES = """
import json, pathlib
saved = pathlib.Path("chat.json")
history += json.loads(saved.read_text())
try:
    ask("Go on.")
except anthropic.APIStatusError:
    history.clear()
    ask("Start again.")
saved.write_text(json.dumps(history, default=lambda block: block.to_dict()))
"""


def test_a_real_conversation_is_not_continued_unless_asked(project):
    thinking = {"type": "thinking", "thinking": "", "signature": "EqQBCkgIAR"}
    real = json.dumps([{"role": "user", "content": "Hi."}, {"role": "assistant", "content": [thinking]}])
    write(project, {"a.py": CHAT + SAVES, "chat.json": real})
    assert "did not sign" in faults(run_offline("a.py"))
    assert (project / "chat.json").read_text() == real
    assert faults(run_offline("a.py", "--allow-real-thinking")) == ""


def test_a_conversation_of_an_earlier_run_is_continued(project):
    write(project, {"a.py": CHAT + SAVES, "chat.json": "[]"})
    assert [faults(run_offline("a.py")) for _ in range(2)] == ["", ""]
    assert len(json.loads((project / "chat.json").read_text())) == 4


def test_an_allowed_host_is_not_stopped(gateway, project):
    write(project, {"a.py": attempts(SENDERS[3:4])})
    run_offline("a.py", "--allow-host", "127.0.0.1")
    assert gateway == ["/any/path"]


def test_the_program_sees_its_own_proxy_settings(project, monkeypatch):
    monkeypatch.setenv("no_proxy", "own")
    monkeypatch.delenv("all_proxy", raising=False)
    write(project, {"a.py": 'import os\nprint(os.environ["no_proxy"], os.getenv("all_proxy"))'})
    assert prefixlint_process("run", "--offline", "--", sys.executable, "a.py").stdout.startswith("own None")


def test_a_capture_holds_no_key_and_a_refused_run_is_no_pass(gateway, project):
    send = (
        'httpx2.post(URL + "/v1/messages", json={**BODY, "api_key": "dummy-one"}, headers={"x-api-key": "dummy-two"})'
    )
    write(project, {"a.py": SETUP + send})
    done = prefixlint_process("run", "--capture", "c.jsonl", "--", sys.executable, "a.py")
    capture = (project / "c.jsonl").read_text()
    assert ("private" in capture, "is wrong" in capture, "dummy" in capture) == (True, True, False)
    assert (done.returncode, "was refused" in done.stderr) == (1, True)


def test_a_key_that_is_split_between_pieces_is_masked():
    redactor = credentials.Redactor(routes.outgoing("POST", "/", {"Authorization": "Bearer dummy-key"}, b""))
    assert redactor.piece(b"the dumm") + redactor.piece(b"y-key.") == b"the [redacted]."


def test_a_lost_recording_is_no_pass(project):
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))\n"
    write(project, {"a.py": CHAT + ASKS + limit + 'ask("long " * 9000)'})
    assert "could not be recorded" in faults(run_offline("a.py"))


def test_a_worker_is_waited_for(project):
    write(project, {"a.py": "import os, time\nif os.fork():\n    exit()\ntime.sleep(1)\n" + CHAT + ASKS})
    assert run_offline("a.py")["run"]["requests"] == 4


def test_an_error_whose_code_never_ran_is_not_cleared(project):
    write(project, {"a.py": CHAT + "    if reply.usage.input_tokens > 99_999:\n        del history[:-4]\n" + ASKS})
    assert [finding["seen"].partition(",")[0] for finding in run_offline("a.py")["findings"]] == ["not in this run"]


def test_order_and_recording_need_neither_the_clock_nor_open(project):
    mocks = 'ask("a")\nimport builtins, time\ntime.time_ns, builtins.open = lambda: 0, None\n'
    write(project, {"a.py": CHAT + mocks + ASKS})
    run_offline("a.py", "--capture", "c.jsonl")
    lines = (project / "c.jsonl").read_text().splitlines()
    assert [len(json.loads(line)["request"]["messages"]) for line in lines] == [1, 3, 5, 7, 9]


def test_a_coroutine_function_stays_one(project):
    write(
        project, {"a.py": "import aiohttp, inspect\nprint(inspect.iscoroutinefunction(aiohttp.ClientSession._request))"}
    )
    assert prefixlint_process("run", "--", sys.executable, "a.py").stdout.startswith("True")


def started(project, ending):
    write(project, {"a.py": CHAT + ASKS + ending, "tmp/keep": ""})
    command = [sys.executable, "-m", "prefixlint", "run", "--offline", "--", sys.executable, "a.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    process = subprocess.Popen(command, env={**os.environ, "TMPDIR": str(project / "tmp")}, **pipes)
    process.stdout.readline()
    return process


def test_a_signal_to_the_group_comes_once_and_is_no_failure(project):
    ending = """import os, signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print(flush=True)
signal.sigwait([signal.SIGTERM])
time.sleep(0.5)
os._exit(1 if signal.sigpending() else 128 + signal.SIGTERM)
"""
    with started(project, ending) as process:
        os.killpg(process.pid, signal.SIGTERM)
        assert process.wait() == 0


def test_recordings_do_not_outlast_a_run_that_is_killed(project):
    with started(project, "print(flush=True)\ninput()") as process:
        assert len(os.listdir("tmp")) == 2
        process.kill()
    for _ in range(600):
        time.sleep(0.05 * (len(os.listdir("tmp")) - 1))
    assert os.listdir("tmp") == ["keep"]
