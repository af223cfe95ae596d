"""The cache and other processes change how long a run takes, and nothing else."""

import pickle
import random
import subprocess
import sys
import threading

import pytest
from support import CHAT, CLOCKED, CORPUS, TRIMMED, check_json, programs, sources, write

from prefixlint import progress, run
from prefixlint.analyzer.index import project as index
from prefixlint.analyzer.tracing import packing, runner, runs
from prefixlint.lint import lint

PACKAGES = [CORPUS / "demo", *(one for one in (CORPUS / "static").iterdir() if one.is_dir())]
CALLERS = [
    "from chat import ask\n\nwhile True:\n    ask(input())\n",
    "from chat import history\n\ndef shorten():\n    del history[:-4]\n",
    "from chat import ask, history\n\ndef go(text):\n    history.pop(0)\n    ask(text)\n",
    "def ask(text):\n    return text\n",
]


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(index, "WORTH_KEEPING", 0)
    monkeypatch.setattr(runner, "WORTH_WORKERS", 0)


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


def test_results_do_not_depend_on_the_number_of_processes(project, monkeypatch):
    write(project, {one.name: one.read_text() for one in programs("faulty")[::3]})
    alone = check_json("--no-cache", "--jobs", 1)
    assert len(alone["findings"]) > 8
    assert check_json("--no-cache", "--jobs", 3) == alone


def test_a_change_runs_only_the_jobs_that_read_it(project, monkeypatch):
    write(project, {"a.py": CHAT, "b.py": CHAT + "# Another.\n"})
    check_json()
    started, perform = [], runs.perform
    monkeypatch.setattr(runs, "perform", lambda task, *rest: started.extend(task.tops) or perform(task, *rest))
    write(project, {"b.py": CHAT + "x = 1\n", "new.py": ""})
    check_json("--jobs", 1)
    assert {node.source.path.rpartition("/")[2] for node in started} == {"b.py"}


def test_a_cache_entry_cannot_name_code_to_run():
    with pytest.raises(KeyError):
        packing.unpack(pickle.dumps(print), lambda path: None)


def test_a_hook_on_a_file_that_no_job_reads_parses_nothing(project):
    write(project, {"a.py": CHAT, "far.py": "x = 1\n", "prefixlint.toml": ""})
    program = "from prefixlint.cli import main; main(['check', 'far.py'])"
    done = subprocess.run([sys.executable, "-X", "importtime", "-c", program], capture_output=True, text=True)
    assert done.returncode == 0
    assert "syntax.parser" not in done.stderr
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


def test_no_state_of_the_files_is_analyzed_twice(project, monkeypatch):
    seen = []
    monkeypatch.setattr(run, "lint", lambda files, *rest: seen.append(frozenset(files.items())) or lint(files, *rest))
    write(project, sources(CORPUS / "demo"))
    assert [bool(finding["fix"]) for finding in check_json("--no-cache")["findings"]] == [True] * 3
    assert len(seen) == len(set(seen))
