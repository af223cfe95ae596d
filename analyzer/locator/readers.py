"""Every read of a history that is kept in a field or a global."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.module import Module
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.facts.tree import parent
from prefixlint.analyzer.frontend.facts.variables import Variable, mentions, variable_of
from prefixlint.analyzer.model import Holder


def modules_naming(program: Program, name: str, near: str) -> list[Module]:
    """The non-test modules in `near`'s program that have the name. A fix needs them all, so no size limit applies."""
    project = program.project
    paths = (path for path in project.files.naming(name) if path in project.program_of(near))
    return [module for path in paths if not project.is_test(path) and (module := program.symbols.module(path))]


def field_uses(program: Program, name: str, near: str) -> Iterator[ast.expr]:
    """Each use of a field with this name on any object, whatever its type, and its declarations in class bodies."""
    for module in modules_naming(program, name, near):
        yield from module.attributes.get(name, ())
        yield from (use for use in module.names.get(name, ()) if isinstance(variable_of(use).scope, ast.ClassDef))


def global_uses(program: Program, name: str, near: str) -> Iterator[ast.expr]:
    """Each use of any module's global with this name, also under the names that it is imported as."""
    for module in modules_naming(program, name, near):
        aliases = (alias for alias, origins in module.imports.items() if origins[0].member == name)
        yield from (use for alias in dict.fromkeys([name, *aliases]) for use in mentions(Variable(module.tree, alias)))
        yield from module.attributes.get(name, ())


def history_reads(program: Program, holder: Holder, near: str) -> Iterator[ast.expr]:
    """The expressions for the list itself, including its key if the holder is a dict of lists, or its getter's call."""
    for use in (field_uses if holder.is_field else global_uses)(program, holder.name, near):
        outer, call = parent(use), tree.method_call(use)
        if isinstance(outer, ast.Attribute) and outer.attr in ("create", "stream"):
            continue  # The SDK's resource has the name `messages` too.
        if holder.is_keyed and call and tree.last_name(call) in ("get", "setdefault"):
            yield call
        elif holder.is_keyed and isinstance(outer, ast.Subscript) and outer.value is use:
            yield outer
        else:
            yield tree.call_of(use) or use
