"""Takes the limit out of a query that loads a history."""

import re

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.plan import Declined
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job

LIMIT = re.compile(r"\s+limit\s+(\d+|\?|%s|\$\d+)(?=[\s;]*[\"']+$)", re.I)


def is_limit(node: Node) -> bool:
    call = node.parent
    is_method = bool(
        isinstance(call, ir.Call) and isinstance(call.callee, ir.Attribute) and call.callee.text == "limit"
    )
    return is_method or (isinstance(node, ir.Str) and node.text.lstrip().lower().startswith("select"))


def cuts_rows(node: Node) -> bool:
    """Whether the node slices the rows that a query returned, which leaves the table unchanged."""
    rows = syntax.definition(node.owner) if isinstance(node, ir.Subscript) else None
    return bool(isinstance(rows, ir.Call) and rows.callee.text in ("fetchall", "all"))


def lift(job: Job, node: Node) -> None:
    editor, call = job.editor, node.parent
    assert call
    if not isinstance(node, ir.Str):
        need(syntax.is_pure(node), f"{where(node)} does more than set a size")
        editor.splice(call, syntax.receiver(call).end, call.end, "")
        return
    if not (limit := LIMIT.search(node.code)) or not isinstance(call, ir.Call):
        raise Declined(f"the limit in {where(node)} is not the plain end of the query")
    editor.splice(node, node.start + limit.start(), node.start + limit.end(), "")
    if not limit[1].isdigit():
        _drop_last_value(job, call)


def _drop_last_value(job: Job, call: ir.Call) -> None:
    values = call.last
    if not isinstance(values, (ir.Tuple, ir.List)):
        need(len(call.arguments) > 2, f"the values of {where(call)} are not in view")
        job.editor.drop(values)
    elif len(values.kids) == 1:
        job.editor.drop(values)
    elif len(values.kids) == 2 and isinstance(values, ir.Tuple):
        job.editor.replace(values, "($only,)", only=values.first.code)
    else:
        job.editor.drop(values.last)
