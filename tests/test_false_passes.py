"""Code that was not looked at, or that the API refuses, never passes `check`."""

import pytest
from support import CHAT, CLOCKED, TRIMMED, check_json, cli, script, write

import prefixlint

PADDING = "".join(f"    step = str(len('a') + {number})\n" for number in range(400))
POSTED_BACK = CLOCKED.replace("history = []", "").replace("ask(question)", "ask(body, question)")
POSTED_BACK = POSTED_BACK.replace("):\n", '):\n    history = list(body["history"])\n', 1)


def report(code, **settings):
    return prefixlint.check_sources({"a.py": code}, prefixlint.Settings(**settings))


def severities(code, **settings):
    return [finding.severity for finding in report(code, **settings).findings if finding.rule != "history-unfollowed"]


def test_a_cut_at_the_end_of_a_long_helper_is_found_or_unfollowed():
    found = report(script("tidy()", setup=f"def tidy():\n{PADDING}    del history[:-5]"))
    assert found.fails() or not found.is_covered


@pytest.mark.parametrize("call", ["budget.fit(history)", "history[:] = budget.fit(history)"])
def test_a_history_that_unknown_code_is_handed_is_unfollowed(call):
    (site,) = report(script(call, setup="import budget")).requests
    assert (site.status, "budget.fit" in site.reason) == ("unfollowed", True)


def test_a_history_that_is_only_printed_is_followed():
    assert report(script("pprint.pprint(history)", setup="import pprint")).is_covered


def test_a_history_that_is_given_back_with_its_thinking_has_it_when_it_returns():
    assert severities(POSTED_BACK + '    return {"history": history}\n') == ["error"]
    assert severities(POSTED_BACK) == ["note"]


def test_thinking_between_tools_is_checked():
    setting = 'max_tokens=99, thinking={"type": "between_tools"}, tools=[{"name": "a"}]'
    assert severities(TRIMMED.replace("fable-5-1", "sonnet-5-5").replace("max_tokens=99", setting)) == ["error"]


def test_disabled_thinking_holds_only_on_a_model_that_takes_it():
    code = TRIMMED.replace("max_tokens=99", 'max_tokens=99, thinking={"type": "disabled"}')
    assert severities(code, target_model="claude-haiku-5-5") == ["note"]
    assert severities(code, target_model="claude-opus-5-6") == ["error", "error"]


@pytest.mark.parametrize(("name", "severity"), [("claude-5.1-fable", "error"), ("claude-4.8-opus", "warning")])
def test_a_version_may_come_ahead_of_the_family(name, severity):
    assert severities(TRIMMED.replace("claude-fable-5-1", name)) == [severity]


def test_the_file_that_names_the_model_is_part_of_the_finding(project):
    bot = "from settings import MODEL\n" + TRIMMED.replace('"claude-fable-5-1"', "MODEL")
    write(project, {"settings.py": 'MODEL = "claude-fable-5-1"\n', "bot.py": bot, "prefixlint.toml": ""})
    assert [finding["path"] for finding in check_json("settings.py")["findings"]] == ["bot.py"]


def test_the_cache_hides_no_new_syntax_error(project):
    write(project, {"a.py": CHAT, "b.py": "x = 1\n"})
    assert cli("check").exit_code == 0
    write(project, {"b.py": "x = (\n"})
    assert [error["path"] for error in check_json()["errors"]] == ["b.py"]


def test_a_module_that_is_only_named_like_a_test_is_checked(project):
    write(project, {"test_writer.py": TRIMMED.replace("Help.", "You write pytest tests.")})
    assert cli("check").exit_code == 1
    write(project, {"test_writer.py": TRIMMED + "def test_connection():\n    pass\n"})
    assert cli("check").exit_code == 0
    write(project, {"main.py": "from test_writer import ask\n"})
    assert cli("check").exit_code == 1


AGENTS = (
    CHAT.partition("def ask")[0]
    + """\
class Agent:
    def ask(self):
        reply = client.messages.create(model="claude-fable-5-1", max_tokens=99, system=self.PROMPT, messages=history)
        history.append({"role": "assistant", "content": reply.content})
class Triage(Agent):
    PROMPT = "Sort."
class Billing(Agent):
    PROMPT = "Bill."
import os
agents = {"triage": Triage(), "billing": Billing()}
while line := input():
    history.append({"role": "user", "content": line})
    agents[PICK].ask()
"""
)


@pytest.mark.parametrize(("pick", "found"), [("line.split()[0]", ["error"]), ('os.environ["AGENT"]', [])])
def test_a_handoff_between_subclasses_is_one_edit(pick, found):
    assert severities(AGENTS.replace("PICK", pick)) == found


SUMMARIZES = """\
import httpx
def bare(turns):
    return [{**t, "content": [b for b in t["content"] if b["type"] != "thinking"]} for t in turns]
def call(turns, system):
    body = {"model": "claude-fable-5-1", "max_tokens": 9, "system": system, "messages": turns}
    return [{"type": "thinking", "signature": block["signature"]} for block in httpx.Client().fetch(body)]
class Bot:
    def __init__(self):
        self.turns = []
    def shrink(self):
        old, new = self.turns[:-2], self.turns[-2:]
        note = call(OLD + [{"role": "user", "content": "Recap."}], "Sum up.")
        self.turns = [{"role": "user", "content": str(note)}] + bare(new)
    def ask(self, question):
        if len(self.turns) > 3:
            self.shrink()
        self.turns.append({"role": "user", "content": question})
        self.turns.append({"role": "assistant", "content": call(self.turns, "Help.")})
Bot().ask(input())
"""


@pytest.mark.parametrize(("sent", "found"), [("old", ["error"]), ("bare(old)", [])])
def test_a_summary_call_is_cleared_only_by_stripping_what_it_sends(sent, found):
    assert severities(SUMMARIZES.replace("OLD", sent)) == found


def test_a_prompt_that_unknown_code_makes_for_each_request_is_unfollowed():
    def status(**parts):
        return report(script(arguments="system=prompt, messages=history", **parts)).requests[0].status

    assert status(setup="import almanac", before="prompt = almanac.sky()") == "unfollowed"
    assert status(setup="import almanac\nprompt = almanac.sky()") == "followed"


def test_litellm_does_not_retry_a_request_that_asks_for_the_error():
    code = "import litellm\n" + TRIMMED.replace("client.messages", "litellm.anthropic.messages")
    asking = 'thinking={"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}}'
    assert severities(code) + severities(code.replace("max_tokens=99", asking)) == ["warning", "error"]


@pytest.fixture
def large_program(project, monkeypatch):
    """The search for a name stops as soon as one file is open."""
    monkeypatch.setattr("prefixlint.analyzer.frontend.facts.symbols.MOST_SEARCHED", 1)
    write(project, {"prefixlint.toml": "", "app/__init__.py": ""})
    return project


def test_an_edit_within_one_file_is_an_error_however_large_the_program(large_program):
    second = 'client.messages.create(model="claude-fable-5-1", max_tokens=99, system="Edit.", messages=history)'
    write(
        large_program,
        {"app/review.py": CHAT + f'    history.append({{"role": "user", "content": "?"}})\n    {second}\n'},
    )
    assert [finding["severity"] for finding in check_json()["findings"]] == ["error"]


def test_a_named_file_of_a_large_program_does_not_pass_in_silence(large_program):
    chat = CHAT.replace("history = []", "from app.store import load").replace("):\n", "):\n    history = load()\n", 1)
    store = "from app import rows\ndef load():\n    return rows.backend.fetch()\n"
    files = {"app/chat.py": chat, "app/store.py": store, "app/rows.py": "import db\nbackend = db.open()\n"}
    write(large_program, files)
    done = cli("check", "--require-coverage", "app/rows.py")
    assert done.exit_code == 1 and "too large" in done.stdout
