"""Dispatches a call that leaves the project to a library model, or else treats it as opaque."""

import sys

from prefixlint.analyzer.interpreter.semantics import dicts, dispatch, list_edits, lists, text
from prefixlint.analyzer.interpreter.semantics.builtins import BUILTINS
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Function, ListObject, Text, Unknown, Value, just, union
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import (
    foreign_element,
    has_sent_message,
    holds_history,
    known_lists,
    origins_of,
)
from prefixlint.analyzer.libraries.catalog.volatility import kind_of_call
from prefixlint.analyzer.libraries.models import dynamodb, frameworks, llm, memories, sql, stdlib, stores
from prefixlint.analyzer.libraries.models.frameworks.parts import AGENT
from prefixlint.analyzer.origins import NO_ORIGINS

STRING_METHODS = frozenset({"strip", "rstrip", "lower", "format", "strftime", "isoformat", "startswith"})
MODELS = (frameworks.call, llm.call, dynamodb.call, memories.call, stdlib.call, sql.call, stores.call)
SAME_TEXT = frozenset({"encode", "decode", "strip", "read", "json"})
OTHER_TEXT = frozenset(dir(str)) - frozenset(dir(list)) - SAME_TEXT - text.COMPOSING - {"find"}
"""String methods that return a different string. `find` is left out, as it is more often a store's method."""
READERS = frozenset(
    {"anthropic", "openai", "litellm", "tiktoken", "flask", "quart", "fastapi", "starlette", "django", "streamlit"}
    | {"gradio", "rich", "loguru", "structlog", "yaml", "requests", "httpx", "httpx2", "aiohttp", "pandas", "pydantic"}
)
"""Packages that show, send or save a list that they are handed, and leave it as it is."""
HARMLESS = ("get_", "generate_", "close", "cleanup", "cancel", "__")
"""Name prefixes of the unmodelled agent methods that are known to change no request."""
STEADY = ("jinja2", "dotenv", "tomli")
"""Packages whose results depend only on what they are given."""
REORDERING = ("random", "heapq", "bisect", "operator")


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value:
    machine.site = machine.seen.sites.get(callee, machine.site)
    if builtin := BUILTINS.get(callee.name.removeprefix("builtins.") if callee.name.startswith("builtins.") else ""):
        return builtin(machine, arguments)
    for handler in (*MODELS, _container):
        if (result := handler(machine, callee, arguments)) is not None:
            return result
    return dispatch.call_plugin(machine, callee, arguments) or _opaque(machine, callee, arguments)


def _container(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    """Models a list, dict or string method on an unknown value, which is then taken to be of that type."""
    owner, method = callee.parent, callee.name.rpartition(".")[2]
    if owner is None:
        return None
    is_keyed = bool(arguments.get(0).strings)
    if method in list_edits.ADDERS or (method in list_edits.METHODS and owner.view and not is_keyed):
        return list_edits.method(machine, lists.view(machine, owner), method, arguments)
    if method == "pop" and not is_keyed:
        return list_edits.method(machine, lists.view(machine, owner), method, arguments)
    if method in STRING_METHODS and not owner.payload and not owner.table:
        return text.method(machine, Text(owner.origins), method, arguments)
    if method == "copy":
        return (
            just(dicts.copy(machine, owner, arguments.node)) if owner.is_element else _copy(machine, owner, arguments)
        )
    if method in ("get", "setdefault", "pop") and arguments.positional:
        return dicts.method(machine, owner, method, arguments)
    return None


def _copy(machine: Machine, owner: Unknown, arguments: Arguments) -> Value:
    result = machine.unknown(arguments.node, owner.origins, owner.name)
    result.view = lists.flatten(machine, just(owner), arguments.node)
    return just(result)


def _only_reads(name: str) -> bool:
    package = name.partition(".")[0].removesuffix("()")
    return package in READERS or (package in sys.stdlib_module_names and package not in REORDERING)


def _opaque(machine: Machine, callee: Unknown, arguments: Arguments) -> Value:
    given, method = union(arguments.values), callee.name.rpartition(".")[2]
    for function in given.each(Function):
        machine.world.handlers[function.node] = function
    if holds_history(given):
        machine.needs(callee.origins)
        for listing in given.each(ListObject):
            machine.use(listing, "passes", arguments.node)
    # A list that is made for the call, such as a slice, is not the one that the program keeps.
    kept = (listing for listing in known_lists(given) if not arguments.node.contains(listing.node))
    if any(has_sent_message(listing.items) for listing in kept) and not _only_reads(callee.name):
        machine.seen.escapes[arguments.node] = None
    if callee.name in (f"{AGENT}.{method}", f"runner.{method}") and not method.startswith(HARMLESS):
        machine.seen.escapes[arguments.node] = None
    if not callee.name.startswith(("?", "builtins.", *frameworks.PREFIXES, *STEADY)) and not _only_reads(callee.name):
        machine.seen.unknown_calls.update(
            {origin: arguments.node for origin in callee.origins if origin.kind == "config"}
        )
    store = None if callee.payload else kind_of_call(callee.name, len(arguments.positional))
    read = machine.fresh(store, arguments.node) if store else NO_ORIGINS
    if callee.parent and method in OTHER_TEXT:
        given = text.derived(given, arguments.node)
    result = machine.unknown(arguments.node, callee.origins | origins_of(given) | read, callee.name + "()")
    result.settings = {**callee.settings, method: arguments.get(0), **arguments.named}
    if callee.parent and foreign_element(callee.parent) and not arguments.positional:
        result.parent = callee.parent  # So `message.to_dict()` counts as that message.
    if method in SAME_TEXT:
        result.payload = callee.payload
    return just(result)
