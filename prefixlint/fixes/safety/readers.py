"""Whether other code would notice a change in what a history holds."""

from collections.abc import Iterable

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import Use
from prefixlint.fixes.edit import helpers, syntax
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job

VERBS = {
    "counts": "counts",
    "indexes": "indexes",
    "slices": "slices",
    "unpacks": "unpacks",
    "undoes": "takes the last turns off",
    "iterates": "goes through",
    "exports": "prints or saves",
    "passes": "hands on",
}


def require_undisturbed(job: Job, kinds: Iterable[str] = VERBS, role: str = "", stays_json: bool = False) -> None:
    """Declines if any reader of the history would notice the change. `role` is that of the messages to be added."""
    is_reloaded = stays_json or any(message.reloaded for request in job.requests for message in request.messages)
    obstacles = []
    for use in job.uses(*kinds):
        if (
            is_reloaded
            and use.kind == "exports"
            and isinstance(use.node, ir.Call)
            and use.node.callee.text in ("dump", "dumps")
        ):
            job.notes.append("The saved history changes in the same way.")
        elif role == "user" and _only_converts(job, use):
            continue
        elif not _ignores_added_messages(use, role) and not _is_left_unused(job, use.node):
            obstacles.append(f"{where(use.node)} {VERBS[use.kind]} the history")
    need(not obstacles, f"{', '.join(dict.fromkeys(obstacles))}, and the fix changes what it holds")


def _only_converts(job: Job, use: Use) -> bool:
    """Whether the use is a loop that only builds the request's messages, as it already does for each user turn."""
    loop = use.node.statement
    built = (message.node for request in job.requests for message in request.messages)
    calls = {node.callee.text for node in loop.walk() if isinstance(node, ir.Call)}
    is_plain = calls <= syntax.PURE_CALLS | {"append", "loads"} and not any(
        isinstance(node, ir.AugAssign) for node in loop.walk()
    )
    return use.kind == "iterates" and is_plain and any(map(loop.contains, built))


def _is_left_unused(job: Job, node: Node) -> bool:
    """Whether the fix removes the node, or every use of the function that contains it."""
    removed, function, project = job.editor.removed, syntax.function_of(node), job.editor.project
    if any(statement.contains(node) for statement in removed):
        return True
    trees = (
        project.read_all(project.files.naming(function.text))
        if removed and isinstance(function, ir.FunctionDef)
        else []
    )
    uses = [use for tree in trees for use in tree.spelling(function.text) if not isinstance(use, ir.FunctionDef)]
    return bool(uses) and all(
        any(statement.contains(use) for statement in removed) or _is_only_in_removed(job, use) for use in uses
    )


def _is_only_in_removed(job: Job, use: Node) -> bool:
    """Whether the use is in the function that makes the edit, and the fix removes all calls of that function."""
    pruner = syntax.function_of(job.node)
    calls = (
        list(syntax.mentions(pruner.root, pruner.text))
        if isinstance(pruner, ir.FunctionDef) and pruner.contains(use)
        else []
    )
    return bool(calls) and all(map(job.editor.is_gone, calls))


def require_no_indexing(job: Job) -> None:
    """Declines if any code indexes the history. Removing the first message shifts indexes, which appending does not."""
    for use in job.uses("indexes"):
        need(False, f"{where(use.node)} indexes the history, and the fix moves what it holds")


def is_helper(use: Use) -> bool:
    """Whether the use is in a helper that an earlier fix added."""
    return syntax.function_of(use.node).text.startswith(tuple(helpers.SIGNATURES))


def _ignores_added_messages(use: Use, role: str) -> bool:
    node = use.node
    if is_helper(use):
        return True
    if use.kind == "indexes":
        return node.last.code == "0"
    if use.kind == "counts":
        return _is_checkpoint(node) or bool(isinstance(node.parent, ir.Compare) and node.parent.right.code == "0")
    return use.kind == "iterates" and _picks_other_roles(node, role)


def _is_checkpoint(count: Node) -> bool:
    """Whether the count is a `start = len(history)` that is used only to roll back with `del history[start:]`."""
    statement = count.statement
    if (
        not isinstance(statement, ir.Assign)
        or statement.value is not count
        or not isinstance(statement.target, ir.Name)
    ):
        return False
    uses = (
        use for use in syntax.mentions(syntax.function_of(count), statement.target.text) if use is not statement.target
    )
    return all(use.statement.code == f"del {count.last.code}[{use.text}:]" for use in uses)


def _picks_other_roles(iterable: Node, role: str) -> bool:
    """Whether a loop skips messages of this role, as `for m in history: if m["role"] == "user"` skips `system`."""
    loop = iterable.parent
    if isinstance(loop, ir.For) and [(type(kid), len(kid.kids)) for kid in loop.body.kids] == [(ir.If, 2)]:
        test = loop.body.first.first
    elif isinstance(loop, ir.Clause) and len(loop.kids) > 2:
        test = loop.tests[0]
    else:
        return False
    test = test.left if isinstance(test, ir.BoolOp) and test.text == "And" else test
    return (
        bool(role)
        and isinstance(test, ir.Compare)
        and test.text == "Equal"
        and "role" in test.left.code
        and test.right.text in {"user", "assistant"} - {role}
    )


def cuts_plain_list(job: Job) -> bool:
    messages = (edit.message for edit in job.edits if edit.message)
    return all(cut.is_plain for message in messages for cut in message.cuts if cut.node is job.node)
