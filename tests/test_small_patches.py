"""Fixes that go in as small reviews: one finding at a time, the first block of a reply, and tidy helpers."""

import subprocess
import sys

import loopback
import pytest
from support import CHAT, CLOCKED, TRIMMED, check_json, cli, rules, script, write

import prefixlint

UPGRADE = prefixlint.Settings(target_model="claude-fable-5-1")
FIRST_BLOCK = CHAT + "    return reply.content[0].text\n"


def severities(code, settings=None):
    return [(finding.rule, finding.severity) for finding in prefixlint.check_sources({"a.py": code}, settings).findings]


def test_the_first_block_is_a_note_until_an_upgrade_is_judged():
    assert severities(FIRST_BLOCK) == [("reply-indexed", "note")]
    assert severities(FIRST_BLOCK, UPGRADE) == [("reply-indexed", "error")]


@pytest.mark.parametrize(
    "code",
    [
        FIRST_BLOCK.replace("claude-fable-5-1", "claude-haiku-4-5"),
        FIRST_BLOCK.replace("fable-5-1", "haiku-5-5").replace(
            "max_tokens=99", 'max_tokens=99, thinking={"type": "disabled"}'
        ),
        CHAT + '    first = reply.content[0]\n    return first.text if first.type == "text" else ""\n',
        CHAT + "    return reply.content[-1].text\n",
    ],
    ids=["old model", "thinking off", "type tested", "last block"],
)
def test_a_first_block_that_is_text_is_not_reported(code):
    assert severities(code) == []


def test_the_fix_reads_the_text_of_a_reply_that_thinks(project):
    write(project, {"main.py": FIRST_BLOCK + '\n\nprint(ask("one"))\n'})
    with pytest.raises(AttributeError):
        loopback.run(project)
    cli("check", "--fix")
    assert loopback.run(project).output == "answer 0\n"


def test_at_fixes_one_finding_and_leaves_the_others(project):
    write(project, {"a.py": TRIMMED, "b.py": CLOCKED})
    cli("check", "--fix", "--unsafe-fixes", "--at", "a.py:9")
    assert rules() == ["system-volatile"]
    assert (project / "b.py").read_text() == CLOCKED


def test_at_takes_along_what_a_fix_depends_on(project):
    write(project, {"a.py": script("del history[:-9]", 'system=f"Help. It is {time.ctime()}.", messages=history')})
    line = (project / "a.py").read_text().splitlines().index("    del history[:-9]") + 1
    cli("check", "--fix", "--unsafe-fixes", "--at", f"a.py:{line}")
    assert rules() == []


def test_a_fix_is_listed_on_its_line_before_any_fix(project):
    write(project, {"a.py": script("del history[:-9]", 'system=f"Help. It is {time.ctime()}.", messages=history')})
    places = [f"a.py:{finding['line']} {finding['rule']}" for finding in check_json()["findings"]]
    listed = cli("check", "--diff", "--unsafe-fixes").stderr
    assert len(places) == 2 and all(f"Would fix {place}:" in listed for place in places)


def test_at_names_a_line_without_a_finding(project):
    write(project, {"a.py": TRIMMED})
    result = cli("check", "--diff", "--at", "a.py:1")
    assert (result.exit_code, "no finding is on that line" in result.stderr) == (2, True)


def test_a_typed_file_stays_clean_under_mypy(project):
    pytest.importorskip("mypy")
    typed = TRIMMED.replace("history = []", "history: list[anthropic.types.MessageParam] = []")
    write(project, {"a.py": typed.replace("ask(question):", "ask(question: str) -> None:")})
    write(project, {"prefixlint.toml": 'trim-strategy = "strip-thinking"'})
    assert cli("check", "--fix", "--unsafe-fixes").exit_code == 0
    assert "def _without_thinking(turns: list[Any])" in (project / "a.py").read_text()
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=skip", "a.py"], text=True, capture_output=True
    )
    assert checked.returncode == 0, checked.stdout


@pytest.mark.parametrize(
    ("ending", "why"),
    [
        (
            "    try:\n        return reply.content[0].text\n    except AttributeError:\n        return None\n",
            "no text",
        ),
        ("    block = reply.content[0]\n    return block.input if question else block.text\n", "another block"),
    ],
    ids=["other kind caught", "read as a tool call too"],
)
def test_a_first_block_that_serves_another_purpose_is_left(ending, why):
    (finding,) = prefixlint.check_sources({"a.py": CHAT + ending}, UPGRADE).findings
    assert (finding.rule, finding.fix, why in finding.declined) == ("reply-indexed", None, True)


def fixed_text(project, code):
    write(project, {"a.py": code})
    cli("check", "--fix", "--unsafe-fixes", "--target-model", "claude-fable-5-1")
    return (project / "a.py").read_text()


def test_a_chain_on_its_own_lines_keeps_its_layout(project):
    chain = "(\n        reply\n        .content[0]\n        .text\n    )\n"
    assert fixed_text(project, f"{CHAT}    return {chain}").endswith(
        "    return _text_of(\n        reply\n        .content\n    )\n"
    )


def test_a_helper_does_not_split_a_paragraph_of_a_script(project):
    request = "reply = anthropic.Anthropic().messages.create(model='claude-fable-5-1', max_tokens=9, messages=[])\n"
    paragraph = request + "print('Twice:')\nprint({0})\nprint({0})\n"
    text = fixed_text(project, "import anthropic\n\n" + paragraph.format("reply.content[0].text"))
    assert text.endswith("\n\n\n" + paragraph.format("_text_of(reply.content)"))


def test_removed_code_takes_its_own_comment_along(project):
    head, _, stored = CHAT.rpartition("    history.append(")
    copy = (
        "    if reply.content:\n"
        "        kept = []\n"
        "        for block in reply.content:\n"
        '            if block.type == "text":\n'
        "                # Copy the text.\n"
        '                kept.append({"type": "text", "text": block.text})\n'
        "                # Show it.\n"
        "                print(block.text)\n"
        '            elif block.type == "thinking":\n'
        '                kept.append({"type": "thinking", "thinking": block.thinking})\n'
    )
    text = fixed_text(project, f"{head}{copy}        history.append({stored.replace('reply.content', 'kept')}")
    assert "kept" not in text
    assert "Copy the text" not in text
    assert "# Show it.\n                print(block.text)\n" in text
