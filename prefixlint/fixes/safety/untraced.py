"""Finds the reads of a history that no trace executed, by the names of the variables and fields that hold it."""

from collections.abc import Iterator
from dataclasses import astuple

from prefixlint.analyzer.frontend.facts.lowering import all_lowered
from prefixlint.analyzer.frontend.facts.program import resolver
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.locator.readers import history_reads
from prefixlint.analyzer.model import Conversation, Holder, Use

WRITERS = ("append", "extend", "clear")


def uses(project: Project, conversation: Conversation) -> Iterator[Use]:
    near, holders = conversation.requests[0].node.source.path, sorted(conversation.holders, key=astuple)
    for holder in holders:
        for history in all_lowered(project, history_reads(resolver(project), holder, near)):
            function = history.inside(ir.FunctionDef)
            if history.scope not in conversation.executed or history.inside(ir.Handler):
                yield from _use(history)
            elif function and isinstance(history.parent, ir.Return):
                getter = Holder(function.text, bool(function.inside(ir.ClassDef)), False)
                holders += [getter] if getter not in holders else []


def _use(history: Node) -> Iterator[Use]:
    outer = history.parent
    if (
        not outer
        or isinstance(outer, (ir.Global, ir.Delete, ir.If))
        or (isinstance(outer, ir.Attribute) and outer.text in WRITERS)
    ):
        return
    if isinstance(outer, (ir.Assign, ir.AnnAssign, ir.AugAssign)) and outer.value is not history:
        return
    if isinstance(outer, ir.Call) and outer.callee.text == "len":
        yield Use("counts", outer, None)
    elif isinstance(outer, ir.Subscript) and outer.key.code != "-1":
        yield Use("slices" if isinstance(outer.key, ir.Slice) else "indexes", outer, None)
    elif isinstance(outer, (ir.For, ir.Clause)):
        yield Use("iterates", history, None)
    elif not isinstance(outer, (ir.Subscript, ir.UnaryOp, ir.Compare)) and not (
        isinstance(outer, ir.Attribute) and outer.text == "pop"
    ):
        yield Use("passes", history, None)
