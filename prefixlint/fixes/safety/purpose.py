"""Proves that code which removes content is only a size limit. Names are not evidence, and unknown code fails.

Everything that decides whether the code runs, and what it removes, must be a constant, a setting, the kind of a message
or block, or the size of this history.
"""

from collections.abc import Callable, Iterator

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.plan import Declined
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job
from prefixlint.fixes.safety.control import Control, controls
from prefixlint.fixes.safety.definitions import Definitions

OPERATIONS = (
    ir.UnaryOp,
    ir.BinOp,
    ir.BoolOp,
    ir.Compare,
    ir.IfExp,
    ir.Slice,
    ir.Tuple,
    ir.List,
    ir.Set,
    ir.Keyword,
    ir.Await,
)
ARITHMETIC = frozenset({"min", "max", "sum", "int", "float", "round", "abs", "bool", "any", "all", "range", "next"})
REARRANGING = frozenset({"list", "tuple", "dict", "deque", "reversed", "enumerate", "zip", "copy", "deepcopy", "cast"})
RENDERING = frozenset({"str", "repr", "dumps", "encode", "split"})
KINDS = frozenset({"role", "type"})
OF_A_REPLY = frozenset({"stop_reason", "finish_reason", "tool_calls", "usage", "input_tokens", "count_tokens"})
"""The APIs' field and method names for how a turn ended and how large it was."""


def require_size(job: Job, node: Node) -> None:
    proof = SizeProof(job)
    proof.require_controls(node)
    for bound in _bounds(node):
        proof.require(bound)


def keeps_newest(code: Node) -> bool:
    """Whether code spares the last few messages or results, or tests a size. Sparing only one does not count."""
    bounds = (bound for node in code.walk() if isinstance(node, ir.Slice) for bound in node.kids[:2])
    is_spared = any(not isinstance(bound, ir.Empty) and bound.code not in ("-1", "0", "1") for bound in bounds)
    return is_spared or any(isinstance(node, ir.Compare) and "Than" in node.text for node in code.walk())


def _bounds(edit: Node) -> Iterator[Node]:
    """The expressions that select the part to remove."""
    if isinstance(edit, ir.Call):
        yield from edit.arguments[-1:]
    elif isinstance(edit, (ir.Subscript, ir.Delete, ir.Assign)):
        yield from (node.key for node in edit.walk() if isinstance(node, ir.Subscript))
    elif isinstance(edit, ir.Str) and edit.parent:  # A query, whose limit may be the last of its values.
        is_open = not edit.text.rstrip("; \n")[-1:].isdigit()
        yield from [edit.parent.last.kids[-1] if isinstance(edit.parent.last, ir.Tuple) else edit.parent.last] * is_open
    else:
        yield edit


class SizeProof:
    def __init__(self, job: Job) -> None:
        self.job, self.definitions = job, Definitions(job.editor.project, job.node)
        self.sends = {
            call for request in job.requests for call in (request.node, *request.stack) if isinstance(call, ir.Call)
        }
        self.stores = {message.placed for request in job.requests for message in request.messages if message.replies}
        self.histories = {subject.code for use in job.uses() if (subject := use.subject)}
        self.assumed: set[tuple[str, Node]] = set()
        """The claims that are assumed while they are being proven, for cycles such as `total = total + 1`."""

    def require(self, node: Node) -> None:
        if not self.is_size(node):
            raise Declined(f"{where(node)} is not shown to be a size limit, so what this removes must stay removed")

    def require_controls(self, node: Node) -> None:
        for control in controls(node):
            if not self._governs_turn(control, node):
                self.require(control.test)
        function = node.inside(ir.FunctionDef)
        if function and function.text != "__init__" and not any(map(function.contains, self.sends | self.stores)):
            calls = self.definitions.uses(function)
            need(calls, f"`{function.text}` runs on request, so what it removes must stay removed")
            for call in (use for use in calls if self._is_new("call", use)):
                need(isinstance(call, ir.Call) or function.decorators.kids, f"{where(call)} is passed around")
                self.require_controls(call)

    def _governs_turn(self, control: Control, node: Node) -> bool:
        """Whether the test also controls the whole turn, and so says nothing about why the edit runs."""
        for steps in (self.sends, self.stores):
            own = [step for step in steps if step.scope is node.scope]
            if own and all(map(control.governs, own)):
                return True
        return False

    def _is_new(self, claim: str, node: Node) -> bool:
        is_new = (claim, node) not in self.assumed
        self.assumed.add((claim, node))
        return is_new

    def _depends_only_on_sizes(self, place: Node) -> bool:
        """Whether only sizes decide that this assignment or `return` runs."""
        try:
            self.require_controls(place)
        except Declined:
            return False
        return True

    def is_size(self, node: Node) -> bool:
        if isinstance(node, (ir.Number, ir.Str, ir.Empty)) or node.code in ("True", "False", "None"):
            return True
        if _key(node) in OF_A_REPLY or (_key(node) in KINDS and self.is_content(_owner(node))):
            return True
        if self.is_content(node):
            return not _is_searched(node, self.job.node)
        if isinstance(node, OPERATIONS):
            return all(map(self.is_size, node.kids))
        if isinstance(node, ir.Comprehension):
            return self.is_size(node.element) and all(
                self.is_size(control.test) for control in controls(node.element) if node.contains(control.test)
            )
        if isinstance(node, ir.Call):
            return self._call_is_size(node)
        if isinstance(node, ir.Subscript):
            return (node.owner.text == "environ" or self.is_size(node.owner)) and self.is_size(node.key)
        return isinstance(node, (ir.Name, ir.Attribute)) and self._variable_is_size(node)

    def _call_is_size(self, call: ir.Call) -> bool:
        name = call.callee.text
        if name in ("isinstance", "hasattr"):
            return self.is_content(call.arguments[0]) or self.is_size(call.arguments[0])
        if name == "len":
            return self._is_rendering(call.last) or self.is_size(call.last)
        if name in ARITHMETIC | REARRANGING | {"getenv"} or call.callee.code.endswith("environ.get"):
            return all(map(self.is_size, call.arguments))
        if name == "get" and isinstance(call.callee, ir.Attribute):
            return all(map(self.is_size, [call.callee.owner, *call.arguments]))
        results = self.definitions.results(call)
        return bool(results) and all(self._flows(result, result.value, self.is_size) for result in results)

    def _variable_is_size(self, node: Node) -> bool:
        found = self.definitions.of(node)
        if found is None:
            return False
        if not found and isinstance(node, ir.Attribute):  # A field that nothing sets is a setting, if its owner is.
            return node.owner.text in ("self", "cls") or self._is_settings(node.owner)
        return all(self._flows(place, value, self.is_size) for place, value in found)

    def _is_settings(self, node: Node) -> bool:
        found = self.definitions.of(node) if isinstance(node, (ir.Name, ir.Attribute)) else None
        if found is None or not all(_runs_once(place) for place, _ in found):
            return False
        return not isinstance(node, ir.Attribute) or node.owner.text == "self" or self._is_settings(node.owner)

    def _flows(self, place: Node, value: Node, holds: Callable[[Node], bool]) -> bool:
        if not self._is_new(holds.__name__, value):
            return True
        if holds(value) and self._depends_only_on_sizes(place):
            return True
        self.assumed.discard((holds.__name__, value))
        return False

    def _is_rendering(self, node: Node) -> bool:
        """Whether the node is content of the history, or its text or tokens, whose length measures that content."""
        if isinstance(node, ir.Call) and node.callee.text in RENDERING:
            parts = [argument for argument in node.arguments if not isinstance(argument, ir.Keyword)]
            return self._is_rendering(parts[0] if parts else node.receiver or node.callee) if len(parts) < 2 else False
        return self.is_content(node)

    def is_content(self, node: Node) -> bool:
        """Whether the node is this history, its reply, or a part of either that is selected only by size and kind."""
        if node in self.sends or (node.code in self.histories and syntax.is_path(node)):
            return True
        if isinstance(node, ir.Subscript):
            return self.is_content(node.owner) and self.is_size(node.key)
        if isinstance(node, (ir.List, ir.Tuple, ir.BinOp, ir.BoolOp, ir.Star, ir.Await)):
            return any(map(self.is_content, node.kids)) and all(
                self.is_content(kid) or self.is_size(kid) for kid in node.kids
            )
        if isinstance(node, ir.Comprehension):
            tests = (control.test for control in controls(node.element) if node.contains(control.test))
            return self.is_content(node.element) and all(map(self.is_size, tests))
        if isinstance(node, ir.Call) and node.callee.text in REARRANGING:
            return any(map(self.is_content, node.arguments))
        if (isinstance(node, ir.Attribute) or _key(node)) and self.is_content(_owner(node)):
            return True
        return isinstance(node, ir.Name) and self._variable_is_content(node)

    def _variable_is_content(self, node: Node) -> bool:
        found = [pair for pair in self.definitions.of(node) or () if pair[1].code != "[]"]
        return bool(found) and all(self._flows(place, value, self.is_content) for place, value in found)


def _runs_once(place: Node) -> bool:
    return (place.scope.text in ("", "__init__") or "parse_args(" in place.code) and not place.inside(
        (ir.For, ir.While)
    )


def _key(node: Node) -> str:
    """The field that an attribute, a subscript, `get` or `getattr` reads."""
    if isinstance(node, ir.Call) and node.callee.text in ("get", "getattr") and node.arguments:
        key = node.arguments[-1 if len(node.arguments) == 1 else node.callee.text == "getattr"]
        return key.text if isinstance(key, ir.Str) else ""
    if isinstance(node, ir.Call):
        return node.callee.text if node.callee.text in OF_A_REPLY else ""
    return (
        node.text
        if isinstance(node, ir.Attribute)
        else node.key.text
        if isinstance(node, ir.Subscript) and isinstance(node.key, ir.Str)
        else ""
    )


def _owner(node: Node) -> Node:
    if not isinstance(node, ir.Call):
        return node.first
    return (
        node.callee.owner
        if isinstance(node.callee, ir.Attribute)
        else node.arguments[0]
        if node.arguments
        else node.callee
    )


def _is_searched(content: Node, edit: Node) -> bool:
    """Whether a comparison inspects the content's text. A check for the edit's own placeholder does not count."""
    test = content.parent
    if not isinstance(test, ir.Compare) or "Than" in test.text:
        return False
    others = {operand.code for operand in test.kids if operand is not content}
    is_number = all(isinstance(operand, (ir.Number, ir.UnaryOp)) for operand in test.kids if operand is not content)
    return not (is_number or others == {"None"} or (isinstance(edit, ir.Assign) and others == {edit.value.code}))
