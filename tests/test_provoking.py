"""`run` drives a program to its rare paths, and watches programs in any language."""

import json
import os
import shutil
import sys

import loopback
import pytest
from support import CHAT, TRIMMED, cli, prefixlint_process, run_offline, write

from prefixlint.runtime.stand_in import Refused

ASKS = '\n\nfor question in "abcde":\n    ask(question)\n'
RARE = {
    "a token threshold": CHAT + "    if reply.usage.input_tokens > 150_000:\n        del history[:-2]  # here\n",
    "a date": "from datetime import datetime\n"
    + CHAT.replace("    reply =", "    today = datetime.now().date()  # here\n    reply =").replace(
        '"Help."', 'f"Help. {today}"'
    ),
    "an error handler": CHAT
    + "\n\ndef safely(question, ask=ask):\n    try:\n        ask(question)\n"
    + "    except anthropic.APIStatusError:\n        history.pop()\n"
    + "        del history[:2]  # here\n\n\nask = safely\n",
}
NODE = """\
import Anthropic from "@anthropic-ai/sdk";
const client = new Anthropic({ baseURL: process.env.ANTHROPIC_BASE_URL, apiKey: "dummy-key-of-the-test" });
const messages = [];
for (const turn of [1, 2, 3]) {
  messages.push({ role: "user", content: `Question ${turn}` });
  const system = process.argv[2] === "changing" ? `This is turn ${turn}.` : "Be brief.";
  const stream = client.messages.stream({ model: "claude-fable-5-1", max_tokens: 99, system, messages });
  const reply = await stream.finalMessage();
  messages.push({ role: "assistant", content: reply.content });
}
"""
needs_node = pytest.mark.skipif(
    not (shutil.which("node") and os.environ.get("NODE_SDK")), reason="NODE_SDK names no node_modules with the SDK"
)


@pytest.mark.parametrize("name", RARE)
def test_an_edit_on_a_rare_path_is_provoked(project, name):
    write(project, {"bot.py": RARE[name] + ASKS})
    line = next(at for at, text in enumerate(RARE[name].splitlines(), 1) if text.endswith("# here"))
    assert run_offline("bot.py")["run"]["confirmed"] == []
    report = run_offline("bot.py", "--provoke")
    [found] = [finding for finding in report["findings"] if finding["fingerprint"] in report["run"]["confirmed"]]
    assert (found["severity"], found["line"]) == ("error", line)


def test_the_default_fix_of_a_cut_is_proven_on_a_compaction_block(project):
    write(project, {"bot.py": TRIMMED + ASKS})
    cli("check", "--fix", "--unsafe-fixes")
    report = run_offline("bot.py", "--provoke", "--capture", "capture.jsonl")
    replies = [json.loads(line)["response"] for line in (project / "capture.jsonl").read_text().splitlines()]
    assert (report["findings"], report["errors"]) == ([], [])
    assert "compaction" in {reply["content"][0]["type"] for reply in replies}


def test_a_moved_clock_is_still_a_clock(project, capsys):
    program = """\
import logging, pickle, sqlite3, time
from datetime import date, datetime, timedelta
before = datetime.now()
exec(open("bot.py").read())
logging.basicConfig(format="%(asctime)s")
logging.warning("")
now = pickle.loads(pickle.dumps(datetime.now()))
assert isinstance(now, datetime) and timedelta(days=1) <= now - before < timedelta(days=1, minutes=9)
assert type(now) is datetime and sqlite3.connect(":memory:").execute("SELECT ?", (now,))
assert date.today() > before.date() and time.strftime("%F") > str(before.date())
"""
    write(project, {"bot.py": CHAT + ASKS, "main.py": program})
    assert run_offline("main.py", "--provoke")["run"]["exit_code"] == 0
    assert "expires or deletes" in capsys.readouterr().out


def test_a_scenario_gives_exact_replies(prefixlint_stand_in):
    request = {"model": "claude-fable-5-1", "messages": [{"role": "user", "content": "?"}]}
    request["tools"] = [{"name": "find", "input_schema": {"type": "object"}}]
    prefixlint_stand_in.script({"tool": "find", "input": {"q": "é"}}, {"error": 529}, {"text": "Yes.", "pause": True})
    assert prefixlint_stand_in.answer(request, ())["content"][-1]["input"] == {"q": "é"}
    with pytest.raises(Refused) as refusal:
        prefixlint_stand_in.answer(request, ())
    assert refusal.value.status == 529
    assert prefixlint_stand_in.answer(request, ())["stop_reason"] == "pause_turn"
    assert prefixlint_stand_in.answer(request, ())["stop_reason"] == "end_turn"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[[reply]]\ntxet = "a"', "reply 1: unknown key 'txet'; did you mean 'text'?"),
        ('[[reply]]\n[[reply]]\nerror = "529"', "reply 2: `error` must be a whole number"),
        ("[[reply]]\ninput = {}", "`input` needs `tool`"),
        ("[reply]", "holds `[[reply]]` tables"),
        ("[[reply", "scenario.toml"),
    ],
)
def test_a_faulty_scenario_is_refused_before_the_command_starts(project, text, said):
    write(project, {"scenario.toml": text})
    done = cli("run", "--offline", "--scenario", "scenario.toml", "--", sys.executable, "-c", "open('ran', 'w')")
    assert done.exit_code == 2 and said in done.stderr and not (project / "ran").exists()


def test_a_break_that_check_misses_names_the_code_that_can_have_made_it(project):
    hidden = 'def outgoing(turns):\n    turns = list(turns)\n    exec("del turns[:-3]")\n    return turns\n'
    write(project, {"bot.py": CHAT.replace("=history)", "=outgoing(history))") + hidden + ASKS})
    [found] = run_offline("bot.py")["findings"]
    assert {"path": "bot.py", "line": 11, "message": "it may be changed here"} in found["related"]


def watched(project, *arguments):
    done = prefixlint_process(
        "run", "--format", "json", "--output", "run.json", "--capture", "capture.jsonl", *arguments
    )
    assert done.returncode < 2, done.stderr
    assert "dummy-key" not in (project / "capture.jsonl").read_text()
    report = json.loads((project / "run.json").read_text())
    return report["run"]["requests"], [(finding["rule"], finding["severity"]) for finding in report["findings"]]


@needs_node
@pytest.mark.parametrize("way", ["--offline", "--relay"])
def test_a_program_in_another_language_is_audited(project, way):
    write(project, {"chat.mjs": NODE})
    (project / "node_modules").symlink_to(os.environ["NODE_SDK"])
    with loopback.serving(loopback.Api()):
        assert watched(project, way, "--", "node", "chat.mjs", "fixed") == (3, [])
        assert watched(project, way, "--", "node", "chat.mjs", "changing")[1] == [("system-volatile", "error")]


def test_the_relay_records_a_python_request_once(project):
    write(project, {"bot.py": CHAT + ASKS})
    with loopback.serving(loopback.Api()):
        assert watched(project, "--relay", "--", sys.executable, "bot.py") == (5, [])
