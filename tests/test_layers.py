"""Data moves one way: a layer imports only those before it."""

import ast

from support import ROOT

LAYERS = [
    "analyzer.faults analyzer.contract analyzer.libraries.catalog",
    "analyzer.frontend",
    "analyzer.origins analyzer.assumptions",
    "analyzer.model",
    "analyzer.locator",
    "analyzer.locator.judges",
    "analyzer.interpreter.values",
    "analyzer.interpreter.semantics",
    "analyzer.libraries.models",
    "analyzer.interpreter.compare",
    "analyzer.interpreter.tracing",
    "analyzer.pipeline",
    "analyzer.analysis",
    "checks",
    "fixes",
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}


def layer(module):
    parts = module.removeprefix("prefixlint.").split(".")
    return next((name for name in (".".join(parts[:depth]) for depth in (3, 2, 1)) if name in RANK), None)


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("prefixlint"):
            yield from (f"{node.module}.{alias.name}" for alias in node.names if alias.name != "VERSION")


def test_each_layer_imports_only_earlier_ones():
    paths = [path for folder in ("analyzer", "checks", "prefixlint/fixes") for path in (ROOT / folder).rglob("*.py")]
    edges = {
        (layer(".".join(path.relative_to(ROOT).with_suffix("").parts)), layer(module))
        for path in paths
        for module in imported(path)
    }
    assert len(edges) > len(LAYERS)
    assert [(own, used) for own, used in edges if own != used and RANK.get(used, len(LAYERS)) >= RANK[own]] == []
