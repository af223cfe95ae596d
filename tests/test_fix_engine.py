import json
import os
import textwrap
from pathlib import Path

import pytest
from support import CHAT, CLOCKED, CORPUS, TRIMMED, check_json, cli, commit, git, rules, script, write

import prefixlint
from prefixlint.check import patches, writing
from prefixlint.fixes import planner
from prefixlint.fixes.edit.plan import Plan, Splice

pytestmark = pytest.mark.usefixtures("without_guard")
BOTH = CLOCKED.replace("    reply =", "    del history[:-9]\n    reply =")


def fixed(project, content, *flags):
    write(project, {"a.py": content})
    cli("check", "--fix", *flags)
    return (project / "a.py").read_bytes()


def declined(code, **settings):
    report = prefixlint.check_sources({"a.py": code}, prefixlint.Settings(**settings), fixes="unsafe")
    assert report.patch == ""
    return report.findings[0].declined


def test_only_safe_fixes_without_the_flag(project):
    assert fixed(project, TRIMMED) == TRIMMED.encode()
    assert b"messages=[*history, update]" in fixed(project, CLOCKED)


def test_fixes_on_one_request_compose(project):
    blanking = '    for turn in history[:-2]:\n        turn["content"][0]["content"] = ""\n    reply ='
    result = '[{"type": "tool_result", "content": question}]'
    code = fixed(
        project, BOTH.replace("    reply =", blanking).replace(": question}", f": {result}}}"), "--unsafe-fixes"
    )
    assert rules() == []
    assert code.count(b"compact-2026") == code.count(b"context_management") == 1
    assert b"compact_20260112" in code
    assert b"clear_tool_uses_20250919" in code


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: text.replace('"', "'").encode(),
        lambda text: ("# coding: latin-1\n# café\n" + text).encode("latin-1"),
        lambda text: text.replace("history", "история").replace("Help.", "助けて.").encode(),
    ],
    ids=["bom", "crlf", "tabs", "quotes", "latin-1", "scripts"],
)
def test_a_file_keeps_its_form(project, saved):
    assert fixed(project, saved(CLOCKED)).split() == saved(fixed(project, CLOCKED).decode()).split()
    lines = fixed(project, saved(BOTH), "--unsafe-fixes").split(b"\n")[:-1]
    assert len({line.endswith(b"\r") for line in lines}) == 1
    assert len({line[:1] for line in lines} & {b" ", b"\t"}) == 1


def test_comments_mode_and_names_are_kept(project):
    write(project, {"a.py": ""})
    os.chmod(project / "a.py", 0o755)
    code = fixed(project, CLOCKED.replace("    reply =", "    update = 1  # mine\n    # ask\n    reply ="))
    assert b"update = 1  # mine\n    notice = " in code
    assert b"    # ask\n    reply =" in code
    assert (project / "a.py").stat().st_mode & 0o777 == 0o755


def test_nothing_dead_is_left(project):
    write(project, {"limits.py": "KEEP = 9\nOTHER = 1\n"})
    code = fixed(
        project, "from limits import KEEP, OTHER\nprint(OTHER)\n" + TRIMMED.replace("-9", "-KEEP"), "--unsafe-fixes"
    )
    assert code.startswith(b"from limits import OTHER\n")


@pytest.mark.parametrize("name", ["a.py", "two words.py", 'é"q.py'])
def test_diff_writes_nothing_and_git_applies_it(project, name):
    content = BOTH.replace("\n", "\r\n").rstrip()
    commit(project, {name: content})
    assert cli("check", "--diff", "--unsafe-fixes", "--output", "../fix.patch").exit_code == 1
    assert git(project, "status", "--short") == ""
    git(project, "apply", "../fix.patch")
    assert rules() == []


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("(", "does not parse"),
        ("", "leaves its finding"),
        ("history.insert(0, {'role': 'user', 'content': question}) if 'x' in question else 0; ", "would add"),
    ],
)
def test_a_bad_fix_is_rolled_back(project, monkeypatch, text, why):
    def bad(job):
        node = job.node
        return Plan("bad", (Splice(node.source, node.start, node.end if text[1:] else node.start, text or " "[:0]),))

    monkeypatch.setitem(planner.RECIPES, "history-truncated", (bad,))
    write(project, {"a.py": TRIMMED})
    assert why in check_json("--fix")["findings"][0]["declined"]
    assert (project / "a.py").read_text() == TRIMMED


def test_a_file_that_changed_meanwhile_is_left_alone(project, monkeypatch):
    write_all = writing.write_all

    def late(changed, workspace):
        (project / "a.py").write_text(CLOCKED + "# newer\n")
        return write_all(changed, workspace)

    monkeypatch.setattr(writing, "write_all", late)
    write(project, {"a.py": CLOCKED})
    assert "changed during the run" in cli("check", "--fix").stderr
    assert (project / "a.py").read_text() == CLOCKED + "# newer\n"


def test_a_read_only_file_is_left_alone(project, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root may write to any file.
    assert fixed(project, CLOCKED) == CLOCKED.encode()
    assert "read-only" in check_json("--fix")["findings"][0]["declined"]


def test_a_link_out_of_the_project_is_left_alone(project):
    write(project.parent, {"outside.py": CLOCKED})
    os.symlink(project.parent / "outside.py", project / "a.py")
    assert "links outside" in check_json("--fix")["findings"][0]["declined"]
    assert (project.parent / "outside.py").read_text() == CLOCKED


@pytest.mark.parametrize(
    ("reader", "verb"),
    [("print(history[-2])", "indexes"), ("print(history)", "prints or saves")],
)
def test_a_fix_declines_where_other_code_reads_the_history(reader, verb):
    assert verb in declined(CLOCKED + f"    {reader}\n")


def test_a_redaction_is_never_undone():
    blanking = '    for turn in history[:-1]:\n        turn["content"][0]["content"] = "****"\n    reply ='
    code = CHAT.replace("    reply =", blanking).replace(
        ": question}", ': [{"type": "tool_result", "content": question}]}'
    )
    assert "redaction" in declined(code)


def test_outside_text_and_old_models_get_no_system_message(project):
    for code in (CLOCKED.replace("time.ctime()", "question"), CLOCKED.replace("claude-fable-5-1", "claude-sonnet-5")):
        assert b"turn = _with_context(history[-1]" in fixed(project, code, "--unsafe-fixes")


def test_a_notebook_is_reported_by_cell_and_only_its_sources_change(project):
    cells = [
        {"cell_type": "markdown", "metadata": {}, "source": ["# Über\n"]},
        {"cell_type": "code", "outputs": [{"n": 1.0}], "source": ["%pip install anthropic\n", "!ls\n", "x = %time 1"]},
        {"cell_type": "code", "outputs": [], "source": CLOCKED.splitlines(keepends=True)},
    ]
    before = json.dumps({"cells": cells, "nbformat": 4}, indent=1)
    write(project, {"a.ipynb": before})
    (finding,) = check_json()["findings"]
    assert (finding["cell"], finding["line"]) == (3, 10)
    assert cli("check", "--fix").exit_code == 0
    after = (project / "a.ipynb").read_text()
    assert after.startswith(before[: before.index("import time")])
    assert "[*history, update]" in "".join(json.loads(after)["cells"][2]["source"])


CLOCK = 'system=f"Help. It is {time.ctime()}.", messages=history'


@pytest.mark.parametrize(
    "reader",
    [
        "if question == 'undo':\n    del history[-2:]",
        "if question == 'undo':\n    history.pop()\n    history.pop()",
        "*_, asked, answered = history",
        "print(len(history))",
    ],
    ids=["del", "pop", "unpack", "count"],
)
def test_code_that_counts_on_the_length_gets_no_extra_message(reader, project):
    code = fixed(project, script(arguments=CLOCK, after=reader).encode(), "--unsafe-fixes")
    assert b"history[-1] = turn" in code
    assert b'"role": "system"' not in code


def test_a_prompt_that_assigns_is_declined():
    code, why = script(arguments=CLOCK.replace("Help.", "{(n := 1)}.")), "assigns"
    assert why in declined(code)


@pytest.mark.parametrize(
    ("code", "kept"),
    [
        (script("", "messages=cap(5, history)", "def cap(n, turns):\n    return turns[-n:]"), "list(history)"),
        (
            script("", "messages=cap(history)", "def cap(items):\n    return items[-5:]", "print(cap('a b'.split()))"),
            "print(cap('a b'.split()))",
        ),
        (script("", "messages=window('ann')", "def window(user):\n    return history[-5:]"), "window('ann')"),
        (script("del history[:-KEEP]", setup="KEEP = PAGE = 5", after="print(PAGE)"), "PAGE = 5"),
        (
            script("while len(history) > 5:\n    history.pop(0)\n    stamps.pop(0)", setup="stamps = []"),
            "stamps.pop(0)",
        ),
        (script("history[:] = history[-5:]\nolder = history[:-5]\nprint(len(older))"), "_without_thinking"),
        (
            script(
                "",
                "system=build(), messages=history",
                'def build():\n    now = time.ctime()\n    print(now)\n    return f"Help. It is {now}."',
            ),
            "now = time.ctime()\n    print(now)",
        ),
        (script(arguments=CLOCK.replace("It is", "After 5 p.m. say it is")), 'f"After 5 p.m. say it is {'),
        (script(arguments=CLOCK.replace("Help.", "Split on \\\\x00.")), '"Split on \\\\x00."'),
        (script(arguments='system="Help. It is %d." % time.time(), messages=history'), "{int(time.time())}"),
        (script("names = {1, 'a'}", "system=''.join(str(n) for n in names), messages=history"), "(names, key=str)"),
    ],
    ids=["second", "shared", "fetches", "chained", "parallel", "half", "read", "p.m.", "escape", "%d", "mixed"],
)
def test_a_fix_keeps_what_is_not_the_edit(project, code, kept):
    assert kept in fixed(project, code, "--unsafe-fixes").decode()
    assert rules() == []


def test_content_from_outside_can_lose_its_thinking_at_a_cut(project):
    write(project, {"prefixlint.toml": 'trim-strategy = "strip-thinking"'})
    assert b"_without_thinking(history)" in fixed(project, TRIMMED, "--unsafe-fixes")
    assert rules() == []


def test_a_fix_that_leaves_a_name_undefined_is_rolled_back(monkeypatch):
    def careless(job):
        job.editor.replace(job.node, "compact()")
        return job.finish("Compact")

    monkeypatch.setitem(planner.RECIPES, "history-truncated", (careless,))
    assert "`compact` undefined" in declined(TRIMMED)


@pytest.mark.parametrize("order", [1, -1], ids=["first", "last"])
def test_a_case_that_only_gathered_blocks_goes(project, order):
    cases = [
        'block.type == "text":\n        kept.append(block)',
        'block.type == "tool_use":\n        kept.append(block)\n        run(block)',
    ]
    gather = "kept = []\nfor block in reply.content:\n    if " + "\n    elif ".join(cases[::order])
    code = script(arguments="tools=TOOLS, messages=history", setup='TOOLS = [{"name": "run"}]\nrun = print')
    store = '    history.append({"role": "assistant", "content": '
    code = code.replace(store + "reply.content", textwrap.indent(gather, "    ") + "\n" + store + "kept")
    result = fixed(project, code, "--unsafe-fixes").decode()
    assert '\n        if block.type == "tool_use":\n            run(block)\n    history' in result
    assert "kept" not in result


def test_only_message_dicts_are_stripped():
    code = (CORPUS / "static/turns_summed.py").read_text()
    assert "not a list of message dicts" in declined(code, trim_strategy="strip-thinking")


def test_a_cut_that_recovers_from_a_failure_stays():
    code = CHAT.replace(
        "    reply = client",
        "    try:\n        reply = send()\n    except anthropic.APIError:\n"
        "        del history[: len(history) // 2]\n        reply = client",
    )
    send = 'def send():\n    return client.messages.create(model="claude-fable-5-1", max_tokens=9, messages=history)\n'
    assert "recovers from a failed request" in declined(code + send)


def test_a_cut_stays_where_other_code_tests_the_length(project):
    code = script("del history[:-5]", after="if len(history) > 8:\n    raise SystemExit")
    assert b"_without_thinking" in fixed(project, code, "--unsafe-fixes")


def test_a_patch_far_down_a_file_has_its_line_numbers():
    lines = [b"line %d\n" % number for number in range(1, 101)]
    changed = [*lines[:49], b"new\n", *lines[50:]]
    diff = patches.patch({"/p/a.py": b"".join(lines)}, {"/p/a.py": b"".join(changed)}, Path("/p"))
    assert b"@@ -47,7 +47,7 @@\n line 47\n line 48\n line 49\n-line 50\n+new\n line 51\n" in diff
