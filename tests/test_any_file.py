"""Large, deep and odd input, and the cache."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import CHAT, CLOCKED, CORPUS, ROOT, TRIMMED, check_json, rules, write

import prefixlint
from prefixlint.analyzer.frontend.source.text import Source
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.lower import lower
from prefixlint.analyzer.frontend.syntax.skeleton import holes_of
from prefixlint.analyzer.locator import entry_points
from prefixlint.check import workers
from prefixlint.check.cache import Cache, Entry


def test_a_prompt_of_two_thousand_strings(project):
    for glue in (" + ", " "):
        write(
            project,
            {"a.py": CLOCKED.replace('f"Help.', "(" + f'"line"{glue}\n' * 2000 + 'f"Help.').replace('}."', '}.")')},
        )
        assert rules() == ["system-volatile"]


def test_a_thousand_branches(project):
    chain = "".join(f"    elif question == '{n}':\n        print({n})\n" for n in range(1000))
    write(project, {"a.py": TRIMMED.replace("    del", f"    if not question:\n        pass\n{chain}    del")})
    assert rules() == ["history-truncated"]


@pytest.mark.parametrize(
    ("tail", "why"),
    [("[" * 5000 + "]" * 5000, "nested deeper"), ("1" + "+1" * 20_000, "more parts"), ("#" * 2_100_000, "larger than")],
    ids=["nesting", "chain", "size"],
)
def test_input_past_a_limit_is_refused(project, tail, why):
    write(project, {"a.py": TRIMMED, "b.py": CHAT + tail})
    report = check_json()
    assert len(report["findings"]) == 1
    assert why in report["errors"][0]["message"]


@pytest.mark.parametrize(
    "tail",
    ["x = " + "lambda:" * 250_000 + "1", "x = " + "1 if 1 else " * 150_000 + "1", "if 1:0\n" + "elif 1:0\n" * 200_000],
    ids=["lambda", "conditional", "elif"],
)
def test_input_that_would_overflow_the_parser_s_stack_costs_one_file(project, tail):
    write(project, {"a.py": CHAT + "print 'old'\n" + tail, "b.py": TRIMMED})
    report = check_json("--no-cache")
    assert [(error["path"], "limit" in error["message"]) for error in report["errors"]] == [("a.py", True)]
    assert len(report["findings"]) == 1


def test_recursion_import_cycles_and_link_loops_end(project):
    first = "import b\n" + TRIMMED + "    b.again(question)\n"
    write(project, {"a.py": first, "b.py": "from a import *\n\ndef again(text):\n    ask(text)\n    again(text)\n"})
    os.symlink(project, project / "loop")
    assert rules() == ["history-truncated"]


def test_a_trace_that_hits_its_bound_says_so():
    chain = (
        "".join(f"def f{n}(turns):\n    f{n + 1}(turns)\n" for n in range(200))
        + "def f200(turns):\n    del turns[:2]\n"
    )
    report = prefixlint.check_sources({"a.py": CHAT.replace("    reply", "    f0(history)\n    reply") + chain})
    found = [(finding.rule, finding.severity) for finding in report.findings]
    assert found == [("history-unfollowed", "note"), ("history-truncated", "error")]
    assert not report.is_covered


def test_a_module_that_is_imported_and_never_used_is_not_read():
    code = "from prompts import system\nimport bulk\n" + CHAT.replace('"Help."', "system()")
    prompts = "from clock import now\n\ndef system():\n    return f'It is {now()}.'\n"
    files = {
        "a.py": code,
        "prompts.py": prompts,
        "clock.py": "from time import ctime as now\n",
        "bulk.py": "#" * 400_000,
    }
    report = prefixlint.check_sources(files)
    assert ([finding.path for finding in report.findings], report.parsed) == (["prompts.py"], 3)


def test_results_do_not_depend_on_the_cache_or_the_jobs(project, monkeypatch):
    monkeypatch.setenv("PREFIXLINT_CACHE_DIR", str(project))
    monkeypatch.setattr(workers, "WORTH_A_PROCESS", 0)
    cold = check_json(CORPUS / "faulty", "--jobs", 1)
    entries = list((project / "facts").iterdir())
    assert check_json(CORPUS / "faulty") == check_json(CORPUS / "faulty", "--no-cache", "--jobs", 4) == cold
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-5])
    assert check_json(CORPUS / "faulty") == cold
    assert len(cold["findings"]) >= len(list((CORPUS / "faulty").glob("*.py")))


def test_the_cache_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("PREFIXLINT_CACHE_DIR", str(tmp_path))
    cache = Cache(max_bytes=5_000)
    for number in range(20):
        cache.put(str(number), Entry(conditions=os.urandom(1_000).hex()))
    cache.prune()
    assert 0 < sum(entry.stat().st_size for entry in os.scandir(cache.folder)) <= 5_000


@pytest.mark.parametrize(
    ("changed", "is_reused"),
    [
        ({"far_0.py": "x = 2\n"}, True),
        ({"far_0.py": TRIMMED}, False),
        ({"far_0.py": "from a import ask, history\n\ndef go(q):\n    history.pop(0)\n    ask(q)\n"}, False),
        ({"far_0.py": "# prefixlint: ignore[histroy]\n"}, False),
        ({"a.py": CHAT}, False),
        ({"new.py": TRIMMED}, False),
        ({"prefixlint.toml": 'ignore = ["system-volatile"]'}, False),
    ],
    ids=["unrelated", "request", "caller", "comment", "traced", "added", "settings"],
)
def test_a_report_is_reused_only_if_no_change_matters(project, monkeypatch, changed, is_reused):
    write(project, {"a.py": CLOCKED, **{f"far_{n}.py": "#" * 2_000 for n in range(100)}})
    first = check_json()
    write(project, changed)
    fresh = check_json("--no-cache")
    assert (fresh == first) is is_reused
    if is_reused:
        monkeypatch.delattr("prefixlint.check.run.lint")
    assert check_json() == fresh


def test_the_search_among_many_costly_callers_ends_with_a_note(monkeypatch):
    code = (
        CHAT.rpartition("    history.append")[0].replace("history = []", "").replace("question)", "question, history)")
    )
    users = {f"use_{n}.py": "from a import ask\n\ndef go():\n    ask('Hi', [])\n" for n in range(30)}
    assert not prefixlint.check_sources({"a.py": code, **users}).findings
    monkeypatch.setattr(entry_points, "MAX_CALLERS", 0)
    (finding,) = prefixlint.check_sources({"a.py": code, **users}).findings
    assert (finding.path, finding.rule) == ("a.py", "history-unfollowed")


@pytest.mark.parametrize("end", ["\r", "\r\n"], ids=["cr", "crlf"])
def test_line_ends_do_not_hide_a_request_or_an_import(end):
    files = {
        "a.py": "# A comment.\n" + CHAT + "x = -1\n" * 4_000,
        "b.py": "# Another.\nfrom a import ask, history\n\ndef go(q):\n    del history[:-9]\n    ask(q)\n",
    }
    report = prefixlint.check_sources({name: text.replace("\n", end) for name, text in files.items()})
    assert [(finding.path, finding.line) for finding in report.findings] == [("b.py", 5)]


def test_results_do_not_depend_on_the_hash_seed():
    command = [Path(sys.executable).with_name("prefixlint"), "check", "--no-cache", "--format=json", CORPUS / "faulty"]
    runs = [subprocess.run(command, capture_output=True, env={**os.environ, "PYTHONHASHSEED": seed}) for seed in "12"]
    assert runs[0].stdout == runs[1].stdout
    assert b"history-truncated" in runs[0].stdout


@pytest.mark.parametrize(("messages", "parsed"), [('[{"role": "user", "content": text}]', 2), ("text", 3)])
def test_callers_of_a_single_question_are_not_read(messages, parsed):
    wrapper = "def send(client, turns):\n    return client.messages.create(model='claude-fable-5-1', messages=turns)\n"
    files = {
        "llm.py": wrapper,
        "titles.py": f"from llm import send\n\ndef title(client, text):\n    return send(client, {messages})\n",
        "web.py": "from titles import title\n\ndef page(client, text):\n    return title(client, text)\n",
        "large.py": "#" * 400_000,
    }
    assert prefixlint.check_sources(files).parsed == parsed


@pytest.mark.parametrize("end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_a_body_that_is_parsed_late_gives_the_same_tree(end):
    def outline(tree):
        return [(node.kind, node.text, node.start, node.end) for node in tree.walk()]

    paths = [*(ROOT / "analyzer/interpreter/semantics").glob("c*.py"), ROOT / "analyzer/frontend/facts/calls.py"]
    text = "".join(path.read_text() for path in paths).replace("call", "cäll").replace("\n", end)
    source = Source("a.py", text)
    holes = holes_of(source, ast.parse(text))
    assert {hole.kind for outer in holes for hole in (outer, *outer.inner)} == {ir.ClassDef, ir.FunctionDef, ir.Block}
    assert outline(lower(source, holes)) == outline(lower(source))


def test_a_function_that_only_libcst_refuses_is_an_error_of_its_file():
    padding = "    total = 1\n" * 200
    files = {"a.py": f"{CHAT}\ndef odd(text):\n{padding}    (x): int = 1\n    ask(text)\n", "b.py": TRIMMED}
    report = prefixlint.check_sources(files)
    assert [(error.path, "syntax error near line 2" in error.message) for error in report.errors] == [("a.py", True)]
    assert [finding.path for finding in report.findings] == ["b.py"]


@pytest.mark.parametrize(
    "edit",
    [
        "(history  # The oldest.\n        .pop(0))",
        "history.pop (0)",
        "del(history[0])",
        "history[ids[ids[0]]]['content']\t= 'x'",
        "global history; history = history[-4:]",
    ],
)
def test_a_write_is_found_however_it_is_laid_out(edit):
    report = prefixlint.check_sources({"a.py": f"{CHAT}\ndef change(ids):\n    {edit}\n"})
    assert {finding.rule for finding in report.findings} & {"history-truncated", "history-rewritten"}


@pytest.mark.parametrize(
    ("names", "called"),
    [
        (" (\n    embedding,  # (unused)\n    completion,\n)", "completion"),
        (" embedding, \\\n    completion", "completion"),
        ("(completion  as  send)", "send"),
    ],
)
def test_a_request_is_found_however_its_import_is_laid_out(names, called):
    program = f"from litellm import{names}\n\ndef ask(turns):\n    {called}(model='claude-fable-5-1', messages=turns)\n"
    assert len(prefixlint.check_sources({"a.py": program}).requests) == 1
