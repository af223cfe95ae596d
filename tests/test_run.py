"""`prefixlint run`: a program meets its 400 without a key, and the break is given in its source."""

import json
import os
import signal
import stat
import subprocess
import sys
import venv

import loopback
import pytest
from support import CHAT, CORPUS, cli, prefixlint_process, run_offline, sources, write

ASKS = '\n\nfor question in "abcd":\n    ask(question)\n'
TRIMS = CHAT.replace("    reply =", "    del history[:-3]\n    reply =") + ASKS
HIDDEN = CHAT.replace("    reply =", '    exec("del history[:-3]")\n    reply =') + ASKS
ELSEWHERE = "http://127.0.0.1:9"
RAW = """\
import json
URL, history = "http://127.0.0.1:9/v1/messages", []
{setup}
for question in "abcd":
    history.append({{"role": "user", "content": question}})
    body = {{"model": "claude-fable-5-1", "max_tokens": 9, "system": question, "messages": history}}
    history.append({{"role": "assistant", "content": ({send}).get("content", "refused")}})
"""
AIOHTTP = """\
import aiohttp, asyncio
async def post(body):
    async with aiohttp.ClientSession() as session, session.post(URL, json=body) as response:
        return await response.json()
"""
URLLIB = ("from urllib.request import Request, urlopen", "json.load(urlopen(Request(URL, json.dumps(body).encode())))")


def places(report):
    return [(finding["rule"], finding["severity"], finding["path"], finding["line"]) for finding in report["findings"]]


def test_check_fix_prove(project):
    write(project, sources(CORPUS / "demo"))
    before = run_offline("main.py", stdin=loopback.QUESTIONS)
    assert before["run"]["exit_code"] == 1
    assert before["run"]["confirmed"]
    assert all(finding["fix"] for finding in before["findings"])
    cli("check", "--fix", "--unsafe-fixes")
    after = run_offline("main.py", "--call-tool", "*", stdin=loopback.QUESTIONS)
    assert (after["findings"], after["errors"], after["run"]["unreached"]) == ([], [], [])


def test_a_break_that_the_analysis_knows_is_on_the_edit(project):
    write(project, {"a.py": TRIMS, "b.py": CHAT})
    report = run_offline("a.py")
    assert places(report) == [("history-truncated", "error", "a.py", 9)]
    assert report["findings"][0]["related"][0] == {"path": "a.py", "line": 10, "message": "sent here"}
    assert [(site["path"], site["line"]) for site in report["run"]["unreached"]] == [("b.py", 9)]


def test_any_other_break_is_on_the_line_that_sent_it(project):
    write(project, {"a.py": HIDDEN})
    report = run_offline("a.py")
    assert (places(report), report["run"]["confirmed"]) == ([("history-truncated", "error", "a.py", 10)], [])


@pytest.mark.parametrize(
    "send",
    [
        "asyncio.run(anthropic.AsyncAnthropic().messages.create(**body))",
        "asyncio.run(asyncio.to_thread(client.messages.create, **body))",
        "client.messages.stream(**body).__enter__().get_final_message()",
        f'anthropic.Anthropic(base_url="{ELSEWHERE}").messages.create(**body)',
        f'anthropic.AnthropicVertex(base_url="{ELSEWHERE}", region="r", project_id="p", access_token="t")'
        ".messages.create(**body)",
    ],
    ids=["async", "thread", "stream", "own address", "vertex"],
)
def test_each_way_through_the_sdk_is_answered_and_placed(send, project):
    setup = "import anthropic, asyncio; client = anthropic.Anthropic()"
    write(
        project, {"a.py": RAW.format(setup=setup, send=f"{send}.to_dict()").replace("question, ", 'eval("question"), ')}
    )
    report = run_offline("a.py")
    assert places(report) == [("system-reassigned", "error", "a.py", 7)]


@pytest.mark.parametrize(
    ("setup", "send"),
    [
        ("import httpx2", "httpx2.post(URL, json=body).json()"),
        ("import requests", "requests.post(URL, json=body).json()"),
        (AIOHTTP, "asyncio.run(post(body))"),
        URLLIB,
    ],
    ids=["httpx", "requests", "aiohttp", "urllib"],
)
@pytest.mark.parametrize("flags", [["--offline"], []], ids=["offline", "passed on"])
def test_plain_http_is_recorded(setup, send, flags, project):
    api = loopback.Api()
    with loopback.serving(api):
        write(
            project, {"a.py": RAW.format(setup=setup, send=send).replace(ELSEWHERE, os.environ["ANTHROPIC_BASE_URL"])}
        )
        done = prefixlint_process("run", *flags, "--capture", "c.jsonl", "--", sys.executable, "a.py")
    assert "error[system-" in done.stdout
    first = json.loads((project / "c.jsonl").read_text().splitlines()[0])
    assert first["response"]["content"][0]["type"] == "thinking"
    assert bool(api.exchanges) == (not flags)


def test_a_client_that_cannot_be_redirected_is_stopped(project):
    api = loopback.Api()
    code = "import http.client, os\nhttp.client.HTTPConnection(%r).request('POST', '/v1/messages', '{}')"
    with loopback.serving(api):
        write(project, {"a.py": code % os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://")})
        done = prefixlint_process("run", "--offline", "--", sys.executable, "a.py")
    assert ("stopped a request" in done.stderr, done.returncode, api.exchanges) == (True, 1, [])


def test_a_service_of_the_program_with_the_same_path_is_left_alone(project):
    code = """\
import http.server, requests, threading
class Own(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(204)
        self.end_headers()
server = http.server.HTTPServer(("127.0.0.1", 0), Own)
threading.Thread(target=server.handle_request).start()
assert requests.post(f"http://127.0.0.1:{server.server_port}/api/v1/messages", json={"text": "hi"}).status_code == 204
"""
    write(project, {"a.py": code + CHAT + ASKS})
    report = run_offline("a.py")
    assert (report["errors"], report["run"]["requests"]) == ([], 4)


def test_a_child_in_another_environment_is_watched_and_keeps_its_sitecustomize(project):
    venv.create(project / "other")
    python = str(project / "other" / "bin" / "python")
    parent = f"import subprocess\nsubprocess.run([{python!r}, 'a.py'], env={{'PYTHONPATH': 'site'}})"
    write(project, {"a.py": RAW.format(setup=URLLIB[0], send=URLLIB[1]), "parent.py": parent})
    write(project, {"site/sitecustomize.py": "print('own start-up')"})
    done = prefixlint_process("run", "--offline", "--", python, "parent.py")
    assert "own start-up" in done.stdout
    assert "error[system-" in done.stdout


def test_requests_pass_unchanged_and_the_capture_is_private(project):
    streamed = CHAT.replace("messages.create(", "messages.stream(").replace(
        "=history)", "=history).__enter__().get_final_message()"
    )
    write(project, {"a.py": streamed + ASKS, "c.jsonl": "old"})
    alone, watched = loopback.Api(), loopback.Api()
    with loopback.serving(alone):
        subprocess.run([sys.executable, "a.py"], check=True)
    with loopback.serving(watched):
        assert prefixlint_process("run", "--capture", "c.jsonl", "--", sys.executable, "a.py").returncode == 0
    assert watched.exchanges == alone.exchanges
    kept = (project / "c.jsonl").read_text()
    assert [json.loads(line)["response"] for line in kept.splitlines()] == [
        exchange["response"] for exchange in alone.exchanges
    ]
    assert "dummy" not in kept
    assert stat.S_IMODE((project / "c.jsonl").stat().st_mode) == 0o600
    assert cli("audit", "c.jsonl").stdout == "No findings. Read 4 requests in 1 conversation.\n"


def test_a_recording_that_fails_leaves_the_program_alone(project):
    sabotage = "import os, sys\nsys._prefixlint_log.folder = os.devnull\n"
    write(project, {"a.py": sabotage + CHAT + ASKS})
    report = run_offline("a.py")
    assert report["run"]["exit_code"] == 0
    assert "no request to Claude was seen" in report["errors"][0]["message"]


def test_a_command_that_fails_is_no_pass(project):
    write(project, {"a.py": CHAT + ASKS + "raise SystemExit(3)"})
    done = prefixlint_process("run", "--offline", "--fail-on", "never", "--", sys.executable, "a.py")
    assert (done.returncode, "exit code 3" in done.stdout) == (1, True)
    assert cli("run", "--", "no-such-command").exit_code == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signals_reach_the_command(number, project):
    code = f"import signal, time\nsignal.signal({int(number)}, lambda *_: exit(7))\nprint(flush=True)\ntime.sleep(60)"
    write(project, {"a.py": code})
    command = [sys.executable, "-m", "prefixlint", "run", "--", sys.executable, "a.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert "exit code 7" in process.stdout.read()


def test_target_model_rehearses_an_upgrade(project):
    write(project, {"a.py": TRIMS.replace("claude-fable-5-1", "claude-sonnet-4-5")})
    assert run_offline("a.py")["run"]["exit_code"] == 0
    assert run_offline("a.py", "--target-model", "claude-fable-5-1")["run"]["exit_code"] == 1


def test_tools_are_called_only_on_request_and_an_untried_loop_is_not_cleared(project):
    write(project, sources(CORPUS / "faulty" / "blanked_results.py"))
    untried = run_offline("main.py", "--capture", "c.jsonl", stdin=loopback.QUESTIONS)
    assert "tool_use" not in (project / "c.jsonl").read_text()
    assert ("--call-tool" in untried["findings"][0]["seen"], untried["run"]["confirmed"]) == (True, [])
    assert run_offline("main.py", "--call-tool", "*", stdin=loopback.QUESTIONS)["run"]["confirmed"]


def test_the_tool_runner_continues_its_thread(project):
    code = """\
import anthropic
@anthropic.beta_tool
def double(number: int) -> str:
    "Double a number."
    print("doubling", number)
    return str(2 * number)
turns = [{"role": "user", "content": "Go."}]
runner = anthropic.Anthropic().beta.messages.tool_runner
runner(model="claude-fable-5-1", max_tokens=9, tools=[double], messages=turns).until_done()
"""
    write(project, {"a.py": code})
    done = prefixlint_process("run", "--offline", "--call-tool", "double", "--", sys.executable, "a.py")
    assert (done.stdout.count("doubling 1"), done.returncode) == (2, 0), done.stdout + done.stderr


@pytest.mark.parametrize("form", ["sarif", "github", "gitlab", "rdjson", "markdown"])
def test_every_format_names_the_line(form, project):
    write(project, {"a.py": RAW.format(setup=URLLIB[0], send=URLLIB[1])})
    done = prefixlint_process("run", "--offline", "--format", form, "--", sys.executable, "a.py")
    assert "a.py" in done.stdout
    assert "system-" in done.stdout


TONED = """\
import datetime, os
os.environ["TONE"] = "calm"
def today():
    return datetime.date.today()
"""


@pytest.mark.parametrize(
    ("reading", "confirmed"), [("{datetime.date.today()}", 0), ("{today()}", 0), ("{datetime.datetime.now()}", 1)]
)
def test_only_a_value_that_changed_is_confirmed(reading, confirmed, project):
    prompt = f"""f"Date: {reading}.\\nTone: {{os.environ['TONE']}}.\""""
    asks = 'ask("a")\nexec(\'os.environ["TONE"] = "loud"\')\nask("b")\n'
    write(project, {"bot.py": TONED + CHAT.replace('"Help."', prompt) + asks})
    report = run_offline("bot.py")
    assert len(report["run"]["confirmed"]) == confirmed
    assert any(finding["seen"].startswith("request 2") for finding in report["findings"])


def test_of_two_cuts_that_can_have_made_a_break_neither_is_confirmed_or_denied(project):
    helpers = "def rarely():\n    if len(history) > 99:\n        history.pop(0)\n"
    write(project, {"bot.py": helpers + TRIMS.replace("    reply =", "    rarely()\n    reply =")})
    report = run_offline("bot.py")
    assert report["run"]["confirmed"] == report["run"]["unconfirmed"] == []
    assert ["another finding can" in finding["seen"] for finding in report["findings"]] == [True, True]


def test_a_request_that_one_function_builds_and_another_sends_is_reached(project):
    program = """\
import os, requests
history = []
def build():
    return {"model": "claude-fable-5-1", "max_tokens": 9, "messages": history[-3:]}
def post(url, body):
    return requests.request("post".upper(), url, json=body).json()
for question in "abcd":
    history.append({"role": "user", "content": question})
    blocks = post(os.environ["ANTHROPIC_BASE_URL"] + "/v1/" + "messages", build())["content"]
    history.append({"role": "assistant", "content": blocks})
"""
    write(project, {"bot.py": program})
    report = run_offline("bot.py")
    assert (report["run"]["unreached"], report["run"]["unconfirmed"], len(report["run"]["confirmed"])) == ([], [], 1)
