"""Readers of a history that no trace ran, found by the names that it is kept under."""

from collections.abc import Iterator
from dataclasses import astuple

from prefixlint.analyzer.frontend.facts.lowering import all_lowered
from prefixlint.analyzer.frontend.facts.program import resolver
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.locator.readers import history_reads
from prefixlint.analyzer.model import Conversation, Holder, Use

WRITERS = ("append", "extend", "clear")


def uses(project: Project, conversation: Conversation) -> Iterator[Use]:
    near, holders = conversation.requests[0].node.source.path, sorted(conversation.holders, key=astuple)
    for holder in holders:
        for history in all_lowered(project, history_reads(resolver(project), holder, near)):
            function = history.inside("def")
            if history.scope not in conversation.executed or history.inside("handler"):
                yield from _use(history)
            elif function and history.parent and history.parent.kind == "return":
                getter = Holder(function.text, bool(function.inside("class")), False)
                holders += [getter] if getter not in holders else []


def _use(history: Node) -> Iterator[Use]:
    outer = history.parent
    if not outer or outer.kind in ("global", "delete", "if") or (outer.kind == "attr" and outer.text in WRITERS):
        return
    if outer.kind in ("assign", "declare", "augment") and outer.value is not history:
        return
    if outer.kind == "call" and outer.callee.text == "len":
        yield Use("counts", outer, None)
    elif outer.kind == "index" and outer.key.code != "-1":
        yield Use("slices" if outer.key.kind == "slice" else "indexes", outer, None)
    elif outer.kind in ("for", "clause"):
        yield Use("iterates", history, None)
    elif outer.kind not in ("index", "unary", "compare") and not (outer.kind == "attr" and outer.text == "pop"):
        yield Use("passes", history, None)
