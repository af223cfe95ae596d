"""Projects as people keep them."""

import os
import threading

from support import CLOCKED, TRIMMED, check_json, cli, commit, rules, write

from prefixlint.analyzer.frontend.source import limits


def test_a_malformed_ignore_pattern_matches_nothing(project):
    write(project, {".gitignore": "[z-a]\n!\nb.py\n", "a.py": TRIMMED, "b.py": CLOCKED})
    report = check_json()
    assert ([finding["path"] for finding in report["findings"]], report["errors"]) == (["a.py"], [])


def test_a_named_file_is_checked_whatever_its_suffix(project):
    write(project, {"site.wsgi": TRIMMED})
    assert rules("site.wsgi") == ["history-truncated"]


def test_each_file_takes_its_nearest_settings(project):
    settings = {"quiet": 'ignore = ["history-truncated"]', "lax": 'fail-on = "never"', "none": 'exclude = ["a.py"]'}
    write(project, {f"{name}/pyproject.toml": "[tool.prefixlint]\n" + line for name, line in settings.items()})
    write(project, {f"{name}/a.py": TRIMMED for name in settings})
    for paths in ((), [f"{name}/a.py" for name in settings]):
        assert [finding["path"] for finding in check_json(*paths)["findings"]] == ["lax/a.py"]
        assert cli("check", *paths).exit_code == 0
    write(project, {"b.py": CLOCKED})
    assert cli("check").exit_code == 1
    assert cli("check", "--diff", "--unsafe-fixes").stdout.count("diff --git") == 2


def test_since_reads_a_tracked_link(project):
    write(project, {"real.py": TRIMMED})
    os.symlink("real.py", project / "link.py")
    commit(project, {})
    assert (rules(), rules("--since", "HEAD")) == (["history-truncated"] * 2, [])


def test_the_stack_is_one_that_windows_grants(monkeypatch):
    asked, usual = [], threading.stack_size
    monkeypatch.setattr(threading, "stack_size", lambda size: asked.append(size) or usual(size))
    assert limits.with_deep_stack(lambda: "ran") == "ran"
    assert 0 < max(asked) < 256 * 1024 * 1024
