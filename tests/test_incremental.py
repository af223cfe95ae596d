"""The cache and other processes change how long a run takes, and nothing else."""

import ast
import random
import re
import subprocess
import sys
import threading
from functools import partial

import libcst
import pytest
from support import CHAT, CLOCKED, CORPUS, TRIMMED, check_json, programs, sources, write

from prefixlint.analyzer.frontend.syntax import skeleton
from prefixlint.analyzer.interpreter.tracing import runs
from prefixlint.check import progress, run, workers
from prefixlint.check.lint import lint

PACKAGES = [CORPUS / "demo", *(path for path in (CORPUS / "static").iterdir() if path.is_dir())]
CALLERS = [
    "from chat import ask\n\nwhile True:\n    ask(input())\n",
    "from chat import history\n\ndef shorten():\n    del history[:-4]\n",
    "from chat import ask, history\n\ndef go(text):\n    history.pop(0)\n    ask(text)\n",
    "def ask(text):\n    return text\n",
]


def change(project, chance):
    files = sorted(project.rglob("*.py"))
    match chance.choice(["shift", "delete", "replace", "caller", "caller"]):
        case "shift":
            path = chance.choice(files)
            path.write_text("# A note.\n" + path.read_text())
        case "delete":
            chance.choice(files).unlink()
        case "replace":
            write(project, {"chat.py": chance.choice([CHAT, TRIMMED, CLOCKED])})
        case "caller":
            write(project, {f"use_{chance.randrange(2)}.py": chance.choice(CALLERS)})


@pytest.mark.parametrize("seed", range(4))
def test_a_warm_run_equals_a_cold_one(project, seed):
    chance = random.Random(seed)
    write(project, {"chat.py": CHAT, **sources(PACKAGES[seed % len(PACKAGES)])})
    for _ in range(7):
        assert check_json("--jobs", 1) == check_json("--jobs", 1, "--no-cache")
        change(project, chance)


def padded(text):
    """With each function long enough to be parsed, and depended on, by itself."""
    note = "x" * skeleton.LONG
    longer = re.sub(r"^( *)(async )?def .*:\n", lambda line: f'{line[0]}{line[1]}    "{note}"\n', text, flags=re.M)
    return f"{longer}# {'x' * skeleton.LARGE_FILE}\n"


STATEMENTS = ["pass", "return None", "del history[:-4]", "history.pop(0)", "self.messages.pop(0)", "ask(input())"]


@pytest.mark.parametrize("seed", range(4))
def test_a_warm_run_equals_a_cold_one_after_edits_inside_functions(project, seed):
    chance = random.Random(seed)
    files = {"chat.py": CHAT + "\n\ndef spare():\n    pass\n", **sources(PACKAGES[seed % len(PACKAGES)])}
    write(project, {name: padded(text) for name, text in files.items() if name.endswith(".py")})
    for _ in range(7):
        assert check_json("--jobs", 1) == check_json("--jobs", 1, "--no-cache")
        notes = [
            (path, at) for path in sorted(project.rglob("*.py")) for at in re.finditer(r' +"x+"\n', path.read_text())
        ]
        path, note = chance.choice(notes)
        statement = note[0].partition('"')[0] + chance.choice(STATEMENTS) + "\n"
        path.write_text(note.string[: note.end()] + statement + note.string[note.end() :])


HOLDER = """
import anthropic
from parts import Store, Whole

class Bot:
    def setup(self):
        pass

    def ask(self, question):
        self.store.add({"role": "user", "content": question})
        reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", messages=self.store.recent())
        self.store.add({"role": "assistant", "content": reply.content})
"""
STORE = """
ITEMS = []

class Store:
    def add(self, item):
        ITEMS.append(item)

    def recent(self):
        return ITEMS[-20:]
"""
WHOLE = STORE.replace("class Store", "class Whole").replace("[-20:]", "").replace("ITEMS = []", "")
UNSEEN = {
    "a function begins to write to the history": ({"a.py": CHAT + "def spare():\n    pass\n"}, "del history[:-4]"),
    "a function begins to call one that does": (
        {"a.py": CHAT + "def _cut():\n    del history[:-4]\ndef spare():\n    pass\n"},
        "_cut()",
    ),
    "a method says what a field holds": (
        {"a.py": HOLDER.replace("pass", "self.store: Whole = None\n        pass"), "parts.py": STORE + WHOLE},
        "self.store: Store",
    ),
}


@pytest.mark.parametrize("case", UNSEEN)
def test_a_change_counts_also_in_a_function_that_no_trace_entered(project, case):
    files, statement = UNSEEN[case]
    write(project, {name: padded(text) for name, text in files.items()})
    assert "history-truncated" not in [finding["rule"] for finding in check_json()["findings"]]
    write(project, {"a.py": padded(files["a.py"].replace("pass", statement))})
    assert "history-truncated" in [finding["rule"] for finding in check_json()["findings"]]


def test_a_comma_that_makes_a_tuple_is_a_change(project):
    program = CHAT.replace("messages=history", "messages=history[-20:] if TRIM else history")
    for setting, count in (("False", 0), ("False,", 1)):
        write(project, {"a.py": f"TRIM = {setting}\n{program}"})
        assert len(check_json("--select", "history-truncated")["findings"]) == count


def test_a_change_counts_in_a_method_that_left_no_mark_on_the_result(project):
    bot = padded(HOLDER.replace("pass", "self.store: Store"))
    write(project, {"a.py": bot, "parts.py": padded(STORE.replace("[-20:]", ""))})
    assert check_json("--select", "history-truncated")["findings"] == []
    write(project, {"parts.py": padded(STORE)})
    assert len(check_json("--select", "history-truncated")["findings"]) == 1


def test_a_change_analyzes_only_its_own_program_and_moves_its_findings(project, monkeypatch):
    write(project, {"first/a.py": TRIMMED, "second/a.py": TRIMMED})
    before = check_json("--select", "history-truncated")["findings"]
    analyzed = set()
    monkeypatch.setattr(run, "lint", lambda part, *rest: analyzed.update(part.files) or lint(part, *rest))
    write(project, {"second/a.py": "x = 1\n" + TRIMMED, "third/new.py": ""})
    after = check_json("--select", "history-truncated")["findings"]
    assert {path.split("/")[-2] for path in analyzed} == {"second", "third"}
    assert (after[0], after[1]["line"]) == (before[0], before[1]["line"] + 1)


def test_results_do_not_depend_on_the_number_of_processes(project, monkeypatch):
    monkeypatch.setattr(workers, "WORTH_A_PROCESS", 0)
    write(project, {f"{program.stem}/main.py": program.read_text() for program in programs("faulty")[::3]})
    # A worker that started in the project's folder would import this in place of the standard library's.
    write(project, {"multiprocessing.py": "raise SystemExit('analyzed code was run')\n"})
    alone = check_json("--no-cache", "--jobs", 1)
    assert len(alone["findings"]) > 8
    assert check_json("--no-cache", "--jobs", 3) == alone


def test_the_last_report_holds_until_a_file_that_it_only_searched_gives_another_answer(project, monkeypatch):
    asking = "import litellm\n\ndef ask(history):\n    return litellm.completion('claude-fable-5-1', history[-9:])\n"
    write(project, {"a.py": CHAT, "large.py": "#" * 200_000, "far.py": "import litellm\n"})
    first, analyses = check_json("--select", "history-truncated"), []
    monkeypatch.setattr(run, "lint", lambda *given: analyses.append(1) or lint(*given))
    write(project, {"far.py": "import litellm\n\nlitellm.task = 1  # No litellm.completion(...) here.\n"})
    assert (check_json("--select", "history-truncated"), analyses) == (first, [])
    write(project, {"far.py": asking})
    assert "far.py" in [site["path"] for site in check_json("--select", "history-truncated")["requests"]]


def test_the_last_of_many_conversations_in_a_module_is_traced_like_the_first(project, monkeypatch):
    monkeypatch.setattr(runs, "JOB_STEPS", 500)
    function = TRIMMED[TRIMMED.index("def ask") :].replace("question)", "question, history)", 1)
    write(project, {"a.py": TRIMMED + "".join(function.replace("ask", f"ask_{n}") for n in range(9))})
    assert [site["status"] for site in check_json("--select", "mutable-url", "--jobs", 1)["requests"]] == [
        "followed"
    ] * 10


def test_a_hook_on_a_file_that_no_job_reads_parses_nothing(project):
    write(project, {"a.py": CHAT, "far.py": "x = 1\n", "prefixlint.toml": ""})
    program = "from prefixlint.cli import main; main(['check', 'far.py'])"
    done = subprocess.run([sys.executable, "-X", "importtime", "-c", program], capture_output=True, text=True)
    assert done.returncode == 0
    assert "libcst" not in done.stderr


def test_progress_is_shown_on_a_terminal_and_then_cleared(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    asked = threading.Event()
    with progress.shown(lambda: asked.set() or "At work"):
        asked.wait()
    shown = capsys.readouterr().err
    assert "At work" in shown
    assert shown.endswith(progress.CLEAR)


def test_no_file_is_parsed_twice_by_one_parser(project, monkeypatch):
    texts = []
    for module, name in ((ast, "parse"), (libcst, "parse_module")):
        parse = getattr(module, name)
        monkeypatch.setattr(
            module, name, partial(lambda parse, text: texts.append((parse, text)) or parse(text), parse)
        )
    write(project, sources(CORPUS / "layered"))
    assert any(finding["fix"] for finding in check_json("--no-cache")["findings"])
    whole_files = [(parse, text) for parse, text in texts if "import " in text]
    assert len(whole_files) == len(set(whole_files)) > 4


def test_no_state_of_the_files_is_analyzed_twice(project, monkeypatch):
    seen = []
    monkeypatch.setattr(
        run, "lint", lambda part, *rest: seen.append(frozenset(part.files.items())) or lint(part, *rest)
    )
    write(project, sources(CORPUS / "demo"))
    assert [bool(finding["fix"]) for finding in check_json("--no-cache")["findings"]] == [True] * 3
    assert len(seen) == len(set(seen))
