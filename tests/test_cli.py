import os
import sys

import pytest
from support import CHAT, CLOCKED, TRIMMED, check_json, cli, rules, write

import prefixlint

SPLIT = {
    "llm.py": CHAT.replace("import anthropic", "import anthropic\nfrom memory import trim").replace(
        "    reply =", "    trim(history)\n    reply ="
    ),
    "memory.py": "def trim(turns):\n    del turns[:-9]\n",
    "other.py": "x = 1\n",
}


def test_text_shows_the_edit_the_request_and_what_to_do(project):
    write(project, {"a.py": TRIMMED})
    result = cli("check")
    assert result.exit_code == 1
    assert " --> a.py:9:5\n" in result.stdout
    assert "9 |     del history[:-9]\n  |     ^^^^^^^^^^^^^^^^\n" in result.stdout
    assert "= sent here: a.py:10" in result.stdout
    assert result.stdout.endswith("1 error. Traced 1 conversation in 1 file. Requests: 1 followed.\n")
    assert "\x1b" not in result.stdout


def test_clean_differs_from_no_requests(project):
    write(project, {"a.py": CHAT, "b/b.py": "x = 1\n"})
    assert cli("check", "a.py").stdout == "No findings. Traced 1 conversation in 1 file. Requests: 1 followed.\n"
    assert cli("check", "b").stdout.endswith("found no Claude requests.\n")


def test_json_has_the_fixed_shape(project):
    write(project, {"a.py": TRIMMED})
    report = check_json()
    (finding,) = report["findings"]
    assert [finding[key] for key in ("path", "line", "column", "end_line", "end_column")] == ["a.py", 9, 5, 9, 21]
    assert [place["line"] for place in finding["related"]] == [10, 11]
    assert finding["fix"]["safety"] == "unsafe"
    assert (report["version"], report["errors"], report["summary"]["conversations"]) == (1, [], 1)


@pytest.mark.parametrize(("named", "count"), [("llm.py", 1), ("memory.py", 1), ("other.py", 0)])
def test_a_named_file_has_its_project_as_context(project, named, count):
    write(project, SPLIT)
    assert [finding["path"] for finding in check_json(named)["findings"]] == ["memory.py"] * count


def test_severity_follows_the_model(project):
    write(project, {"a.py": TRIMMED.replace("claude-fable-5-1", "claude-sonnet-4-5")})
    assert check_json()["findings"][0]["severity"] == "warning"
    assert check_json("--target-model", "claude-opus-9")["findings"][0]["severity"] == "error"
    assert [cli("check", "--fail-on", level).exit_code for level in ("error", "warning", "never")] == [0, 1, 0]


def test_select_and_ignore(project):
    write(project, {"a.py": TRIMMED, "b.py": CLOCKED, "prefixlint.toml": 'ignore = ["system-volatile"]'})
    assert rules() == ["history-truncated"]
    assert rules("--select", "system-volatile") == ["system-volatile"]
    assert rules("--ignore", "history-truncated") == []


def test_exclude_and_gitignore(project):
    settings = '[tool.prefixlint]\nexclude = ["old/"]\n'
    write(project, {"old/a.py": TRIMMED, "made/a.py": TRIMMED, "pyproject.toml": settings, ".gitignore": "made\n"})
    assert rules() == rules("old/a.py") == []
    assert rules("made/a.py") == ["history-truncated"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('exlude = ["a"]', "did you mean 'exclude'"),
        ('select = ["history-truncate"]', "did you mean 'history-truncated'"),
        ('fail-on = "eror"', "did you mean 'error'"),
        ("exclude = 3", "must be a list"),
        ("select = [", "prefixlint.toml"),
        ("[wrappers.f]\nsystem = 0", "must name its messages"),
    ],
)
def test_bad_settings_exit_2(project, settings, message):
    write(project, {"prefixlint.toml": settings})
    result = cli("check")
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_declared_wrapper_is_a_request(project):
    code = TRIMMED.replace("import anthropic", "from company import llm").replace("client.messages.create", "llm.chat")
    write(project, {"a.py": code.replace("messages=", "turns=")})
    assert rules() == []
    write(project, {"prefixlint.toml": '[wrappers."company.llm.chat"]\nmessages = "turns"\nmodel = "model"'})
    assert rules() == ["history-truncated"]


@pytest.mark.parametrize(
    ("new", "count"),
    [
        ("del history[:-9]  # prefixlint: ignore[history-truncated] on purpose", 0),
        ("# prefixlint: ignore[history-truncated]\n    del history[:-9]", 0),
        ("del history[:-9]\n    # prefixlint: ignore-file", 0),
        ("del history[:-9]  # prefixlint: ignore[tools-changed]", 1),
        ("del history[:-9]; print('# prefixlint: ignore')", 1),
    ],
)
def test_suppressions(project, new, count):
    write(project, {"a.py": TRIMMED.replace("del history[:-9]", new)})
    assert len(rules()) == count


def test_a_misspelled_suppression_is_an_error(project):
    write(project, {"a.py": CHAT + "# prefixlint: ignore[tool-changed]\n"})
    assert "did you mean 'tools-changed'" in check_json()["errors"][0]["message"]


def test_bad_files_are_named_and_the_rest_analyzed(project):
    write(project, {"a.py": TRIMMED, "syntax.py": "def (:\n", "wide.py": CHAT.encode("utf-16"), "bytes.py": b"'\xff'"})
    os.symlink("nowhere", project / "link.py")
    report = check_json()
    assert len(report["findings"]) == 1
    causes = {error["path"]: error["message"] for error in report["errors"]}
    assert "syntax error near line 1" in causes["syntax.py"]
    assert "UTF-16" in causes["wide.py"]
    assert "not UTF-8" in causes["bytes.py"]
    assert "broken link" in causes["link.py"]
    assert cli("check", "--fail-on", "never").exit_code == 1
    assert cli("check", "missing.py").exit_code == 2


def test_source_text_cannot_drive_the_terminal(project):
    write(project, {"a.py": TRIMMED.replace("[:-9]", "[:-9]  # \x1b[2J")})
    assert "\\x1b[2J" in cli("check").stdout


def test_analyzed_code_is_never_run(project):
    trap = "open('ran', 'w')\n"
    write(project, {"a.py": trap + TRIMMED, "libcst.py": trap, "json.py": trap})
    assert rules("--no-cache") == ["history-truncated"]
    assert not (project / "ran").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(project, no_color, is_coloured):
    import pty
    import subprocess

    write(project, {"a.py": TRIMMED})
    ours, theirs = pty.openpty()
    command = [os.path.join(os.path.dirname(sys.executable), "prefixlint"), "check"]
    subprocess.run(command, stdout=theirs, env={**os.environ, "NO_COLOR": no_color})
    assert (b"\x1b[" in os.read(ours, 9999)) == is_coloured


def test_the_library_refuses_an_unknown_kind_of_fixes():
    with pytest.raises(prefixlint.UsageError, match="kind of fixes"):
        prefixlint.check_sources({"a.py": ""}, fixes="all")
