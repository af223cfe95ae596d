"""A release that edits the prompt, and the guard that lets stored conversations survive it."""

import json

import pytest
import support
from forking import run_script
from support import check_json, cli, commit, write

STORED = """\
import asyncio, json, sys
from pathlib import Path

import anthropic

client = anthropic.{client}()
STORE = Path("chat.json")
SYSTEM = "Be brief."


{prefix}def ask(question: str) -> None:
    history = json.loads(STORE.read_text()) if STORE.exists() else []
    history.append({{"role": "user", "content": question}})
    {send}
    history.append({{"role": "assistant", "content": [block.to_dict() for block in reply.content]}})
    STORE.write_text(json.dumps(history))


{start}
"""
ARGUMENTS = '(model="claude-fable-5-1", max_tokens=99, system=SYSTEM, messages=history)'
SYNC = {"client": "Anthropic", "prefix": "", "start": "ask(sys.argv[1])"}
ASYNC = {"client": "AsyncAnthropic", "prefix": "async ", "start": "asyncio.run(ask(sys.argv[1]))"}
OPENS = f"with client.messages.stream{ARGUMENTS} as stream:\n        reply = "
PROGRAMS = {
    "sync": STORED.format(**SYNC, send=f"reply = client.messages.create{ARGUMENTS}"),
    "async": STORED.format(**ASYNC, send=f"reply = await client.messages.create{ARGUMENTS}"),
    "streamed": STORED.format(**SYNC, send=OPENS + "stream.get_final_message()"),
    "async streamed": STORED.format(**ASYNC, send=f"async {OPENS}await stream.get_final_message()"),
}
CLOCKED = PROGRAMS["sync"].replace("asyncio, ", "time, ").replace("=SYSTEM", '=f"Be brief. It is {time.time()}."')


def ask(question):
    return run_script("bot.py", question)


def found(*arguments):
    return [(finding["rule"], finding["severity"], finding["line"]) for finding in check_json(*arguments)["findings"]]


@pytest.mark.parametrize("kind", PROGRAMS)
def test_the_guard_carries_a_conversation_across_a_release(project, prefixlint_stand_in, kind):
    write(project, {"bot.py": PROGRAMS[kind]})
    assert ask("One.").returncode == 0
    write(project, {"bot.py": PROGRAMS[kind].replace("Be brief.", "Be kind.")})
    assert "bound to a different conversation" in ask("Two.").stderr
    assert cli("check", "--fix", "--select", "stored-prefix").exit_code == 0 and found() == []
    recovered, later = ask("Two."), ask("Three.")
    assert (recovered.returncode, later.returncode) == (0, 0)
    assert "left out the thinking" in recovered.stderr
    replies = json.loads((project / "chat.json").read_text())[1::2]
    assert [reply["content"][0]["type"] for reply in replies] == ["thinking"] * 3
    assert len(prefixlint_stand_in.requests) == 6  # With no store, each new process is refused once.


def test_by_itself_it_is_applied_only_when_asked_for(project):
    write(project, {"bot.py": PROGRAMS["sync"]})
    cli("check", "--fix", "--unsafe-fixes")
    assert found() == [("stored-prefix", "note", 14)]
    cli("check", "--fix", "--at", "bot.py:14")
    assert "guard(anthropic.Anthropic())" in (project / "bot.py").read_text()


def test_a_fix_of_the_prompt_brings_it_and_it_is_no_fix_itself(project):
    write(project, {"bot.py": CLOCKED})
    assert "guard(anthropic.Anthropic())" in cli("check", "--diff", "--unsafe-fixes").stdout
    cli("check", "--fix", "--select", "stored-prefix")
    assert [finding[:2] for finding in found()] == [("system-volatile", "note")]
    cli("check", "--fix", "--unsafe-fixes")
    assert found() == [] and (project / "bot.py").read_text().count("guard(") == 1


def test_since_warns_on_the_line_that_edits_the_prompt(project):
    commit(project, {"bot.py": PROGRAMS["sync"]})
    write(project, {"bot.py": "# A comment.\n" + PROGRAMS["sync"]})
    assert found("--since", "HEAD") == []
    write(project, {"bot.py": PROGRAMS["sync"].replace("Be brief.", "Be kind.")})
    assert found("--since", "HEAD") == [("stored-prefix", "warning", 8)]


HANDLED = """try:
        reply = client.messages.create{arguments}
    except anthropic.BadRequestError as error:
        if "bound to a different conversation" not in str(error):
            raise
        {handling}"""
STRIP = 'history = [{**m, "content": [b for b in m["content"] if b["type"] != "thinking"]} for m in history]'
AGAIN = f"reply = client.messages.create{ARGUMENTS}"


@pytest.mark.parametrize(
    ("handling", "is_recovery"),
    [
        (['logging.error("thinking_mismatch")', "return"], False),
        (["report_thinking_mismatch(error)", "return"], False),
        ([STRIP, "return"], False),
        ([STRIP, AGAIN], True),
    ],
    ids=["logs", "reports", "only strips", "strips and retries"],
)
def test_a_handler_is_a_recovery_only_if_it_strips_and_sends_again(project, handling, is_recovery):
    send = HANDLED.format(arguments=ARGUMENTS, handling="\n        ".join(handling))
    write(project, {"bot.py": STORED.format(**SYNC, send=send)})
    assert any(rule == "stored-prefix" for rule, *_ in found()) != is_recovery


RECOVERING = """
def _strip_thinking(messages):
    for message in messages:
        message["content"][:] = [b for b in message["content"] if b["type"] not in ("thinking", "redacted_thinking")]


def _recovering(send):
    def recover(**request):
        try:
            return send(**request)
        except anthropic.BadRequestError as error:
            if "bound to a different conversation" not in str(error):
                raise
            _strip_thinking(request["messages"])
            return send(**request)

    return recover

"""


def test_a_recovering_helper_that_was_merged_is_still_understood(project):
    code = CLOCKED.replace("client.messages.create", "_recovering(client.messages.create)")
    write(project, {"bot.py": code.replace("def ask", RECOVERING + "def ask")})
    assert [finding[:2] for finding in found()] == [("system-volatile", "warning")]


@pytest.mark.parametrize("taking", ['history = shelf.setdefault("history", [])', 'history = shelf["history"] = []'])
def test_a_list_on_a_shelf_outlives_the_process(project, taking):
    code = support.CLOCKED.replace(
        "history = []", f'import shelve\nshelf = shelve.open("chat", writeback=True)\n{taking}'
    )
    write(project, {"bot.py": code})
    assert cli("check", "--diff").stdout == ""
    assert "guard(anthropic.Anthropic())" in cli("check", "--diff", "--unsafe-fixes").stdout
