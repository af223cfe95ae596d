"""Whether other code would notice a change in what a history holds."""

from collections.abc import Iterable

from prefixlint.analyzer.model import Use
from prefixlint.analyzer.syntax.node import Node
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job

OUR_HELPERS = ("_tool_changes", "_instruction_change", "_without_thinking", "_since_compaction")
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


def undisturbed(job: Job, kinds: Iterable[str] = VERBS, role: str = "") -> None:
    """Declines unless every reader is blind to the change; `role` is that of the messages to be added."""
    for use in job.uses(*kinds):
        if not _is_blind(use, role) and not any(one.contains(use.node) for one in job.editor.removed):
            need(False, f"{where(use.node)} {VERBS[use.kind]} the history, and the fix changes what it holds")


def _is_blind(use: Use, role: str) -> bool:
    node = use.node
    if syntax.function_of(node).text.startswith(OUR_HELPERS):
        return True
    if use.kind == "indexes":
        return node.key.code == "0"
    if use.kind == "counts":
        return bool(node.parent and node.parent.kind == "compare" and node.parent.right.code == "0")
    return use.kind == "iterates" and _picks_other_roles(node, role)


def _picks_other_roles(iterable: Node, role: str) -> bool:
    """`for m in history: if m["role"] == "user": ...` never sees a system message."""
    loop = iterable.parent
    if loop and loop.kind == "for" and [(kid.kind, len(kid.kids)) for kid in loop.body.kids] == [("if", 2)]:
        test = loop.body.first.test
    elif loop and loop.kind == "clause" and len(loop.kids) > 2:
        test = loop.tests[0]
    else:
        return False
    test = test.left if test.kind == "bool" and test.text == "And" else test
    return (
        bool(role)
        and test.kind == "compare"
        and test.text == "Equal"
        and "role" in test.left.code
        and test.right.text in {"user", "assistant"} - {role}
    )


def cuts_plain_list(job: Job) -> bool:
    messages = (edit.message for edit in job.edits if edit.message)
    return all(cut.is_plain for message in messages for cut in message.cuts if cut.node is job.node)
