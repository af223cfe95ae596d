"""Each rule's page in `manual/`, which serves `explain`, SARIF, the rule reference and a test."""

from pathlib import Path

from prefixlint.checks import RULES

MANUAL = Path(__file__).with_name("manual")


def page(rule: str) -> str:
    return (MANUAL / f"{rule}.md").read_text(encoding="utf-8")


def summary(rule: str) -> str:
    return " ".join(page(rule).partition("\n\n")[0].split())


def reference() -> str:
    """The text of `docs/rules.md`."""
    rows = "".join(f"| [{name}](#{name}) | {summary(name)} |\n" for name in RULES)
    pages = "".join(f"\n## {name}\n\n{page(name)}" for name in RULES)
    return f"{page('index')}\n| Rule | Reports |\n|---|---|\n{rows}{pages}"
