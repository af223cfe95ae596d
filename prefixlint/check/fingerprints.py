"""Names a finding by what it is rather than where, so that moved lines and reformatting keep the name."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.check.workspace import relative
from prefixlint.checks.rule import Issue


def fingerprints(issues: Sequence[Issue], top: Path, renamed: Mapping[str, str] | None = None) -> dict[Issue, str]:
    seen: Counter[str] = Counter()
    found = {}
    for issue in issues:
        path = issue.node.source.path
        shown = relative((renamed or {}).get(path, path), top)
        key = json.dumps([issue.rule, shown, scope_name(issue.node), shape(issue.node)])
        seen[key] += 1
        found[issue] = hashlib.sha256(f"{key}{seen[key]}".encode()).hexdigest()[:20]
    return found


def scope_name(node: Node) -> str:
    return ".".join(reversed([one.text for one in node.ancestors() if one.kind in ("def", "class")]))


def shape(node: Node) -> list[tuple[str, str]]:
    """The code without its layout, quotes or comments."""
    if node.kind in ("def", "module"):
        return [(node.kind, node.text)]
    return list(_as_first_released(node))


def _as_first_released(node: Node) -> Iterator[tuple[str, str]]:
    """Baselines hash a tree that had no return annotations, and in which patterns were opaque."""
    is_kept = node.parent is None or node.parent.kind == "case" or any(one.kind != "pattern" for one in node.walk())
    if node.kind != "returns" and (node.kind != "pattern" or is_kept):
        yield ("opaque", "") if node.kind == "pattern" else (node.kind, node.text)
        for kid in node.kids:
            yield from _as_first_released(kid)
