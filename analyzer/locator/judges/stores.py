"""Finds limits on how much of a stored history is loaded or saved."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import module_of, parent
from prefixlint.analyzer.libraries.catalog.sql import first_statement
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges.lookahead import is_negative

SEARCHES = (
    "search",
    "cosine_distance",
    "l1_distance",
    "l2_distance",
    "max_inner_product",
    "CosineDistance",
    "L2Distance",
)
SAVING = ("execute", "dump", "set", "setex", "hset", "write", "write_text", "update_one", "put_item")


def limits(history: History) -> Iterator[ast.AST]:
    for load in history.loads:
        nodes = [*operands_of(load), *_earlier_calls(load)]
        if any(isinstance(node, ast.Call) and tree.last_name(node) in SEARCHES for node in nodes):
            continue  # The top results of a search are not a window on a history.
        is_newest_first = any(map(_sorts_newest_first, nodes))
        for node in nodes:
            select = first_statement(_sql(node))
            if select and (select.has_age_limit or (select.is_newest_first and select.is_limited)):
                yield node
            elif select and select.is_newest_first and _is_first_batch(load):
                yield load
            elif isinstance(node, ast.Call) and _is_limit(node):
                yield node.args[0] if tree.last_name(node) == "limit" else node
        sliced = parent(load)
        if is_newest_first and isinstance(sliced, ast.Subscript) and getattr(sliced.slice, "upper", None):
            yield sliced
    for module in dict.fromkeys(map(module_of, history.loads)):
        yield from (call for method in module.attributes.get("ltrim", ()) if (call := tree.call_of(method)))
        saves = [
            call for name in SAVING for method in module.attributes.get(name, ()) if (call := tree.call_of(method))
        ]
        for node in operands_of(*(argument for call in saves for argument in tree.arguments_of(call))):
            if node in history.sequences and is_negative(getattr(getattr(node, "slice", None), "lower", None)):
                yield node


def _earlier_calls(load: ast.Call) -> Iterator[ast.AST]:
    """Yields the nodes of the `execute` before a `fetch*` call: a cursor gets its query in an earlier statement."""
    if tree.last_name(load).startswith("fetch"):
        calls = module_of(load).calls[tree.scope_of(load)]
        queries = [call for call in calls if tree.last_name(call) == "execute" and tree.start(call) < tree.start(load)]
        yield from operands_of(*queries[-1:])


def _is_first_batch(load: ast.Call) -> bool:
    """Whether the call is a lone `fetchmany`. In a loop it reads all the rows, a batch at a time."""
    return tree.last_name(load) == "fetchmany" and not any(tree.loops_around(load))


def _sql(node: ast.AST) -> str:
    parts = node.values if isinstance(node, ast.JoinedStr) else [node] * (not isinstance(parent(node), ast.JoinedStr))
    return "".join(tree.text_of(part) or "?" for part in parts)


def _is_limit(call: ast.Call) -> bool:
    if tree.last_name(call) == "lrange":
        return len(call.args) > 1 and is_negative(call.args[1])
    if limit := tree.entry(call, "limit"):
        return not tree.is_empty(limit) and tree.number_of(limit) != 1 and not tree.entry(call, "offset")
    return tree.last_name(call) == "limit" and bool(call.args) and tree.number_of(call.args[0]) != 1


def _sorts_newest_first(node: ast.AST) -> bool:
    is_key = tree.last_name(parent(node)) in ("order_by", "sort")
    is_reversed = tree.number_of(node) == -1 or (tree.text_of(node) or "").startswith("-")
    word = node.arg if isinstance(node, ast.keyword) else tree.last_name(node)
    return (is_key and is_reversed) or (isinstance(word, str) and word.lower() in ("desc", "descending"))
