"""Sorts a collection whose order is not deterministic."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.plan import Plan
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job


def fix(job: Job) -> Plan:
    node, editor = job.node, job.editor
    called = node.callee.text if isinstance(node, ir.Call) else ""
    if called == "dumps":
        editor.add(node, "sort_keys=True")
    elif called == "list_tools":
        lists = [use.parent for use in _uses(node) if use.parent and use.parent.text == "tools"]
        need(lists, f"the tools of {where(node)} are not read here")
        for tools in lists:
            editor.wrap(tools, "sorted(", ", key=lambda tool: tool.name)")
    elif called in ("listdir", "glob", "rglob", "iterdir"):
        callees = {use.parent.callee.text for use in _uses(node) if isinstance(use.parent, ir.Call)}
        need(
            "next" not in callees,
            f"{where(node)} is used as an iterator",
        )
        editor.wrap(node, "sorted(", ")")
    else:
        walks = [use for use in _uses(node) if _is_walked(use)]
        need(walks and called not in ("walk", "scandir"), f"sort {where(node)} where it goes into the request")
        for use in walks:
            _sort_set(job, use, isinstance(node, ir.Set) and all(isinstance(kid, ir.Str) for kid in node.kids))
    return job.finish("Sort it")


def _sort_set(job: Job, use: Node, is_text: bool) -> None:
    """Sorts a set where it is used. Items not known to be strings may not be comparable, so they get `key=str`."""
    consumer = use.parent.callee if isinstance(use.parent, ir.Call) else None
    key = "" if is_text or (consumer and consumer.text == "join") else ", key=str"
    if consumer and consumer.code == "list":
        job.editor.replace(consumer, "sorted")
        job.editor.splice(use, use.end, use.end, key)
    else:
        job.editor.wrap(use, "sorted(", key + ")")


def _uses(node: Node) -> list[Node]:
    """The expression itself or, if it is assigned, the places that read that name."""
    value = node.parent if isinstance(node.parent, ir.Await) else node
    statement = value.statement
    if value.parent is not statement or not isinstance(statement, (ir.Assign, ir.AnnAssign)):
        return [value]
    target = statement.target
    scope = node.root if isinstance(target, ir.Attribute) else syntax.function_of(node)
    return [use for use in syntax.mentions(scope, target.text) if use is not target and use.code == target.code]


def _is_walked(node: Node) -> bool:
    parent = node.parent
    if isinstance(parent, ir.Call):
        return parent.callee.text in ("join", "list", "tuple") and parent.callee is not node
    return bool(isinstance(parent, (ir.For, ir.Clause)) and parent.iterable is node)
