"""Takes out code whose only job is to shrink a history, once the server does that instead."""

import re

from prefixlint.analyzer.read.node import Node
from prefixlint.fixes import syntax
from prefixlint.fixes.job import Job
from prefixlint.fixes.syntax import need, where

SHRINKS = re.compile(r"trim|trunc|prun|compact|clear|filter|strip|shrink|slim|evict|drop|stub|limit|window|cap", re.I)
HARMLESS = syntax.PURE_CALLS | {"pop", "popleft", "print", "debug", "info", "warning", "items", "values", "startswith"}


def only_prunes(code: Node) -> bool:
    """It may keep its own books and log, but not add to a history, wait or call out."""
    own = {one.kids[0].text for one in code.walk() if one.kind in ("assign", "declare") and one.kids[-1].kind == "list"}
    inner = {one.text for one in code.walk() if one.kind == "def"}

    def is_harmless(call: Node) -> bool:
        callee = call.kids[0]
        return callee.text in HARMLESS | inner or (callee.text == "append" and syntax.receiver(call).text in own)

    return all(
        node.kind == "call" and is_harmless(node) for node in code.walk() if node.kind in ("call", "await", "yield")
    )


def pruner_of(node: Node) -> Node | None:
    functions = [one for one in node.ancestors() if one.kind == "def"]
    return next((one for one in reversed(functions) if SHRINKS.search(one.text) and only_prunes(one)), None)


def remove_calls(job: Job, function: Node) -> None:
    """A call for its effect goes; a call for its result becomes the history that it was given."""
    project, ours = (
        job.editor.project,
        {one.source.path for request in job.requests for one in (request.node, *request.stack)},
    )
    paths = {function.source.path} | (project.importers(function.source.path) & ours)
    uses = [use for tree in project.read_all(paths) for use in syntax.mentions(tree, function.text)]
    need(uses, f"the calls of `{function.text}` are not in view")
    for use in uses:
        call = use.parent
        need(call and call.kind == "call" and call.kids[0] is use, f"{where(use)} is passed around")
        assert call
        given = call.kids[1] if len(call.kids) > 1 and call.kids[1].kind != "keyword" else None
        statement = call.statement
        is_rebinding = statement.kind == "assign" and given and statement.kids[0].code.removesuffix("[:]") == given.code
        if call.parent is statement and (statement.kind == "expr" or is_rebinding):
            job.editor.remove(statement)
        else:
            need(given and _returns_history(function), f"the result of {where(call)} is used")
            job.editor.replace(call, "list($history)", history=given.code if given else "")


def _returns_history(function: Node) -> bool:
    results = (node.kids[0] for node in function.walk(into_scopes=False) if node.kind == "return")
    return all(result.kind in ("name", "index", "binary", "list", "choose") for result in results)


def remove_loop(job: Job, node: Node) -> None:
    """The outermost test or loop around the edit that does nothing else."""
    statement = node.statement
    chosen = statement
    for owner in statement.ancestors():
        if owner.kind == "block":
            continue
        others = [one for one in owner.walk() if one.parent and one.parent.kind == "block" and one is not statement]
        if (
            owner.kind not in ("if", "for", "while")
            or not only_prunes(owner)
            or not all(_is_scaffolding(one, owner) for one in others)
        ):
            break
        chosen = owner
    loop = chosen.inside("while")
    makes_requests = loop and any(loop.contains(call) for one in job.requests for call in (one.node, *one.stack))
    need(not loop or makes_requests, f"{where(statement)} is what ends its loop")
    job.editor.remove(chosen)


def _is_scaffolding(statement: Node, owner: Node) -> bool:
    if statement.kind in ("assign", "augment") and statement.kids[0].kind == "name":
        return all(owner.contains(use) for use in syntax.mentions(syntax.function_of(owner), statement.kids[0].text))
    if statement.kind in ("continue", "break"):
        return bool((loop := statement.inside("for", "while")) and owner.contains(loop))
    is_log = (
        statement.kind == "expr"
        and statement.kids[0].kind == "call"
        and statement.kids[0].kids[0].text in ("debug", "info", "pop", "popleft")
    )
    return statement.kind in ("if", "for", "while", "pass") or is_log
