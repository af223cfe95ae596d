"""Classifies calls of external code by the kind of changing value that they return, if any."""

import ast
import re

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.symbols import Symbols
from prefixlint.analyzer.frontend.facts.types import is_self, own_targets
from prefixlint.analyzer.frontend.facts.variables import Variable, mentions, value_given
from prefixlint.analyzer.libraries.catalog.volatility import ALWAYS_NEW, kind_of_call
from prefixlint.analyzer.origins import STORES

LOCAL_WAITS = re.compile(r"^(asyncio|anyio|trio|aiofiles)\.|\.(read\w*|json)$")
"""Awaited calls that stay in this program. Any other awaited external method counts as a network call."""


def source_kind(symbols: Symbols, call: ast.Call) -> str | None:
    name = _qualified(symbols, call)
    made_by = (tree.last_name(value) for given in call.args[:1] for value in _values(symbols, given))
    if name == "next" and not {"count", "cycle"}.isdisjoint(made_by):
        return "random"
    if kind := kind_of_call(name, len(call.args)):
        return kind if kind in {*ALWAYS_NEW, *STORES, "listing"} else None
    is_awaited = isinstance(tree.parent(call), ast.Await) and isinstance(call.func, ast.Attribute)
    return "network" if is_awaited and not LOCAL_WAITS.search(name) else None


def reads_clock(symbols: Symbols, node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and source_kind(symbols, node) == "clock"


def _qualified(symbols: Symbols, call: ast.Call) -> str:
    """The callee's qualified name, also after `self.clock = clock or time.time` or on the result of `re.compile`."""
    held = (option for value in _values(symbols, call.func) for option in getattr(value, "values", [value]))
    if name := symbols.external_name(call.func) or next(filter(None, map(symbols.external_name, held)), ""):
        return name
    receiver = tree.receiver_of(call)
    makers = (value.func for value in _values(symbols, receiver) if isinstance(value, ast.Call)) if receiver else ()
    maker = next(filter(None, map(symbols.external_name, makers)), "")
    return f"{maker}().{tree.last_name(call)}" if maker else f".{tree.dotted(call)}"


def _values(symbols: Symbols, node: ast.expr) -> list[ast.expr]:
    """What a variable, or a field of `self`, is set to."""
    cls, variables = tree.class_of(node), (found for found in symbols.resolve(node) if isinstance(found, Variable))
    targets: list[ast.expr] = [use for variable in variables for use in mentions(variable)]
    targets += own_targets(cls, node.attr) if cls and isinstance(node, ast.Attribute) and is_self(node.value) else []
    return list(filter(None, map(value_given, targets)))
