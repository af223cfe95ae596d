"""Readers of a history that no trace ran, found by the names that it is kept under."""

from collections.abc import Iterator

from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index import names
from prefixlint.analyzer.model import Conversation, Holder, Use

WRITERS = ("append", "extend", "clear")


def uses(project: Project, conversation: Conversation) -> Iterator[Use]:
    paths = project.program_of(conversation.requests[0].node.source.path)
    pending, done = list(conversation.holders), set()
    while pending:
        if (holder := pending.pop()) in done:
            continue
        done.add(holder)
        named = (path for path in project.files.naming(holder.name) if path in paths and not project.is_test(path))
        for mention in (one for tree in project.read_all(named) for one in names.mentions(holder.name, tree)):
            if not _may_mean(mention, holder):
                continue
            history, function = _whole(mention, holder), mention.inside("def")
            if mention.scope not in conversation.executed or mention.inside("handler"):
                yield from _use(history)
            elif function and history.parent and history.parent.kind == "return":
                pending.append(Holder(function.text, bool(function.inside("class")), False))


def _may_mean(mention: Node, holder: Holder) -> bool:
    if mention.kind == "attr":
        return not (mention.parent and mention.parent.kind == "attr" and mention.parent.text in ("create", "stream"))
    function = mention.inside("def")
    if holder.is_field or not function:
        return not holder.is_field
    own = list(function.spelling(holder.name))
    is_bound = any(
        "param" in one.kind or (one.parent and one.parent.kind == "assign" and one.parent.target is one) for one in own
    )
    return not is_bound or any(one.parent and one.parent.kind == "global" for one in own)


def _whole(mention: Node, holder: Holder) -> Node:
    """The expression for the list itself: with its key, or the call of its getter."""
    outer = mention.parent
    if outer and outer.kind == "attr" and outer.text in ("get", "setdefault") and holder.is_keyed and outer.parent:
        return outer.parent
    is_part = outer and (outer.kind == "call" or (outer.kind == "index" and holder.is_keyed)) and outer.first is mention
    return outer if outer and is_part else mention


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
