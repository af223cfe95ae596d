"""Fingerprints identify a finding by its content, not its position, so they survive moved lines and reformatting."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from prefixlint.analyzer.frontend.syntax import ir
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
    return ".".join(
        reversed([outer.text for outer in node.ancestors() if isinstance(outer, (ir.FunctionDef, ir.ClassDef))])
    )


def shape(node: Node) -> list[tuple[str, str]]:
    """The code without its layout, quotes or comments."""
    if isinstance(node, (ir.FunctionDef, ir.Module)):
        return [(node.kind, node.text)]
    return list(_as_first_released(node))


def _as_first_released(node: Node) -> Iterator[tuple[str, str]]:
    """The node's kinds and texts as baselines hash them: without return annotations, and with patterns opaque."""
    is_pattern = isinstance(node, ir.Pattern)
    is_empty = (
        is_pattern
        and not isinstance(node.parent, ir.Case)
        and all(isinstance(inner, ir.Pattern) for inner in node.walk())
    )
    if not isinstance(node, ir.Returns) and not is_empty:
        yield ("opaque", "") if is_pattern else (node.kind, node.text)
        for kid in node.kids:
            yield from _as_first_released(kid)
