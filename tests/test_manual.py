import re

import pytest
from support import ROOT, cli

import prefixlint
from prefixlint.checks import RULES, explanations


@pytest.mark.parametrize("rule", RULES)
def test_the_examples_are_true(rule):
    bad, good = re.findall(r"```python\n(.*?)```", explanations.page(rule), re.S)
    settings = prefixlint.Settings(extend_select=(rule,))
    assert {finding.rule for finding in prefixlint.check_sources({"a.py": bad}, settings).findings} == {rule}
    assert prefixlint.check_sources({"a.py": good}, settings).findings == ()


def test_the_reference_is_current():
    assert (ROOT / "docs/rules.md").read_text(encoding="utf-8") == explanations.reference()


def test_explain():
    assert "Not reported:" in cli("explain", "tools-changed").stdout
    assert len(cli("explain").stdout.splitlines()) == len(RULES)
    wrong = cli("explain", "tool-changed")
    assert wrong.exit_code == 2
    assert "did you mean 'tools-changed'" in wrong.stderr


def test_the_library_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    page, names = (ROOT / "docs/library.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    assert "history-truncated" in names["comment"]
    assert names["patch"].startswith("diff --git")
    assert all(f"`{name}" in page for name in prefixlint.__all__)
