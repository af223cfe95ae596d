"""Takes the limit out of a query that loads a history."""

import re

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.plan import Declined
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job

LIMIT = re.compile(r"\s+limit\s+(\d+|\?|%s|\$\d+)(?=[\s;]*[\"']+$)", re.I)


def is_limit(node: Node) -> bool:
    call = node.parent
    is_method = bool(call and call.kind == "call" and call.callee.kind == "attr" and call.callee.text == "limit")
    return is_method or (node.kind == "str" and node.text.lstrip().lower().startswith("select"))


def cuts_rows(node: Node) -> bool:
    """A slice of what a query has just given, which leaves the table as it is."""
    rows = syntax.definition(node.owner) if node.kind == "index" else None
    return bool(rows and rows.kind == "call" and rows.callee.text in ("fetchall", "all"))


def lift(job: Job, node: Node) -> None:
    editor, call = job.editor, node.parent
    assert call
    if node.kind != "str":
        need(syntax.is_pure(node), f"{where(node)} does more than set a size")
        editor.splice(call, call.callee.owner.end, call.end, "")
        return
    if not (limit := LIMIT.search(node.code)) or call.kind != "call":
        raise Declined(f"the limit in {where(node)} is not the plain end of the query")
    editor.splice(node, node.start + limit.start(), node.start + limit.end(), "")
    if not limit[1].isdigit():
        _drop_last_value(job, call)


def _drop_last_value(job: Job, call: Node) -> None:
    values = call.last
    if values.kind not in ("tuple", "list"):
        need(len(call.arguments) > 2, f"the values of {where(call)} are not in view")
        job.editor.drop(values)
    elif len(values.kids) == 1:
        job.editor.drop(values)
    elif len(values.kids) == 2 and values.kind == "tuple":
        job.editor.replace(values, "($only,)", only=values.first.code)
    else:
        job.editor.drop(values.last)
