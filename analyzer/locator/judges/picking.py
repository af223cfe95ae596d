"""Evaluates the conditions by which code picks a request's parameters according to its model."""

import ast
import re
from collections.abc import Callable, Iterator
from functools import cache

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.contract.models import FAMILIES, MODEL_ID
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.conditions import conditions, matches_around
from prefixlint.analyzer.frontend.facts.types import Field
from prefixlint.analyzer.frontend.facts.variables import ANY
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.parameters import ParameterFlow, Routes, route_to

Result = object
"""A constant, a tuple of results, `MODEL` or `UNKNOWN`."""
MODEL, UNKNOWN = object(), object()
NAMES_FAMILY = re.compile(rf"(^|-)({'|'.join(FAMILIES)})(-|$)|^claude-")
DEEPEST_EVALUATION = 16
DEEPEST_DEPENDENCE = 3
NEARBY = 100
"""How many values each name in a test is followed back through. A test and its request soon reach the same model."""


class ModelConditions:
    """Evaluates conditions for one request, assuming that it goes to the given model."""

    def __init__(self, flow: ParameterFlow, model_routes: Routes, model: str) -> None:
        self.flow, self.model = flow, model
        self.model_values = {value for value in model_routes if _is_particular(route_to(model_routes, value))}
        self.is_model = cache(self._is_model)
        self.depends_on_model = cache(self._depends_on_model)
        self.evaluate = cache(self._evaluate)

    def may_run(self, node: ast.AST) -> bool:
        """Whether the node may run for this model.

        Code that branches on the model in a way that cannot be evaluated is assumed to be right, and so not to run.
        """
        undecided = [test for test, _ in conditions(node) if self.truth(test) is None]
        undecided += [match.subject for match in matches_around(node)]
        is_for_others = any(map(self._is_another, _table_keys(node)))
        return not is_for_others and not self._is_ruled_out(node, 0) and not any(map(self._may_pick, undecided))

    def _is_another(self, key: str) -> bool:
        """Whether the key names another model, or another vendor."""
        match = MODEL_ID.search(key)
        return match[0] not in self.model if match else assumptions.is_claude(key) is False

    def may_be_picked(self, node: ast.AST) -> bool:
        """Whether the node runs only for some models, of which this may be one."""
        return not self._is_ruled_out(node, 0) and any(self.depends_on_model(test) for test, _ in conditions(node))

    def _may_pick(self, test: ast.expr) -> bool:
        """Whether the undecided part of a test depends on the model.

        In `deep and is_claude(model)`, the part about the model may be decided although the whole is not.
        """
        if isinstance(test, ast.BoolOp):
            return any(self.truth(part) is None and self._may_pick(part) for part in test.values)
        return self.depends_on_model(test)

    def _is_ruled_out(self, node: object, depth: int) -> bool:
        found = conditions(node) if isinstance(node, ast.AST) else []
        return any(self.truth(test, depth) is (not holds) for test, holds in found)

    def _is_model(self, node: ast.AST) -> bool:
        is_reference = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
        return is_reference and not self.model_values.isdisjoint(self.flow.routes([Value(node)], NEARBY))

    def _depends_on_model(self, node: ast.AST, depth: int = DEEPEST_DEPENDENCE) -> bool:
        if NAMES_FAMILY.search(tree.text_of(node) or "") or self.is_model(node):
            return True
        if isinstance(node, ast.Name | ast.Attribute) or (isinstance(node, ast.Call) and self.flow.calls.callees(node)):
            return depth > 0 and any(self.depends_on_model(source, depth - 1) for source in self._computed_by(node))
        return any(self.depends_on_model(part, depth) for part in ast.iter_child_nodes(node))

    def _computed_by(self, reference: ast.expr) -> Iterator[ast.AST]:
        """Yields the operations and keys that compute a reference, and the tests that select its flag or record."""
        routes = self.flow.routes([Value(reference)], NEARBY)
        # A flag that is listed beside several model names depends on the model.
        names = {tree.text_of(name): name for node, _ in routes for name in _models_beside(node)}
        yield from names.values() if len(names) > 1 else ()
        for node, path in routes:
            if isinstance(node, ast.Subscript):
                yield node.slice
            elif isinstance(node, ast.Compare | ast.UnaryOp | ast.Tuple) and not path:
                yield node
            elif isinstance(node, ast.Call) and not self.flow.calls.callees(node):
                yield from (*node.args, *filter(None, [tree.receiver_of(node), tree.entry(node, "model")]))
            elif (
                isinstance(node, ast.Constant)
                and isinstance(node.value, bool)
                or isinstance(node, ast.Name)
                and isinstance(tree.parent(node), ast.Return)
                and path
            ):
                yield from (test for test, _ in conditions(node))

    def truth(self, node: ast.expr, depth: int = 0) -> bool | None:
        if isinstance(node, ast.BoolOp):
            deciding, truths = isinstance(node.op, ast.Or), {self.truth(operand, depth) for operand in node.values}
            return deciding if deciding in truths else None if None in truths else not deciding
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return None if (truth := self.truth(node.operand, depth)) is None else not truth
        result = self.evaluate(Value(node), depth + 1)
        return None if result is UNKNOWN else bool(result)

    def _evaluate(self, value: Value, depth: int, is_setting: bool = False) -> Result:
        """`is_setting` marks a field's initial value, which configuration may replace."""
        node = value.node
        if depth > DEEPEST_EVALUATION:
            return UNKNOWN
        if isinstance(node, ast.expr) and not value.path:
            if isinstance(node, ast.Constant):
                return UNKNOWN if is_setting else node.value
            if self.is_model(node):
                return MODEL
            if (result := self._operation(node, depth + 1)) is not None:
                return UNKNOWN if is_setting and result == () else result
        if not self._has_known_sources(node):
            return UNKNOWN
        sources = [
            *(source for source, _ in self.flow.steps(value)),
            *(given for _, given in self.flow.arguments(value)),
        ]
        is_setting = is_setting or isinstance(node, Field)
        running = (source for source in sources if not self._is_ruled_out(source.node, depth + 1))
        results = {self.evaluate(source, depth + 1, is_setting) for source in running}
        return results.pop() if len(results) == 1 else UNKNOWN

    def _has_known_sources(self, node: object) -> bool:
        """Whether all sources of the node's value are visible.

        External code may return anything, and a caller through a base class or a callback may pass anything.
        """
        calls = self.flow.calls
        if isinstance(node, ast.Call):
            return bool(calls.callees(node))
        if not isinstance(node, ast.arg):
            return not isinstance(node, ast.BinOp)
        function = tree.scope_of(node)
        is_plain = isinstance(function, tree.Def) and not getattr(tree.class_of(node), "bases", ())
        uses = calls.uses(function) if is_plain and isinstance(function, tree.Def) else []
        return bool(uses) and all(map(tree.call_of, uses))

    def _operation(self, node: ast.expr, depth: int) -> Result | None:
        """Evaluates an operation. Returns None if the node only passes a value on."""

        def of(operand: ast.expr) -> Result:
            return self.evaluate(Value(operand), depth)

        match node:
            case ast.Tuple(elts=elements) | ast.List(elts=elements) | ast.Set(elts=elements):
                return tuple(map(of, elements))
            case ast.Call(func=ast.Name(id="frozenset" | "set" | "tuple"), args=[given]):
                return of(given)
            case ast.Compare(left=left, ops=[operator], comparators=[right]):
                return self._compare(of(left), operator, of(right))
            case ast.Call(func=ast.Attribute(value=text, attr="startswith"), args=[start]) if of(text) is MODEL:
                return self._any_of(of(start), self.model.startswith)
            case ast.Call(func=ast.Name(id="any"), args=[ast.GeneratorExp(elt=test, generators=[loop])]) if (
                not loop.ifs
            ):
                matches = self._matcher(test, loop.target)
                return self._any_of(of(loop.iter), matches) if matches else UNKNOWN
            case ast.UnaryOp(op=ast.Not()) | ast.BoolOp(values=[ast.Compare() | ast.UnaryOp() | ast.Call(), *_]):
                return UNKNOWN if (truth := self.truth(node, depth)) is None else truth
            case ast.BoolOp():
                return UNKNOWN
        return None

    def _matcher(self, test: ast.expr, word: ast.expr) -> Callable[[str], bool] | None:
        """Returns a predicate on `word`, if the test is `word in model` or `model.startswith(word)`."""
        match test:
            case ast.Compare(left=left, ops=[ast.In()], comparators=[text]) if tree.same(left, word):
                return self.model.__contains__ if self.is_model(text) else None
            case ast.Call(func=ast.Attribute(value=text, attr="startswith"), args=[start]) if tree.same(start, word):
                return self.model.startswith if self.is_model(text) else None
        return None

    def _compare(self, left: Result, operator: ast.cmpop, right: Result) -> Result:
        is_search = isinstance(operator, ast.In | ast.NotIn)
        if right is MODEL and isinstance(operator, ast.In | ast.NotIn | ast.Eq | ast.NotEq):
            found = self._any_of(left, self.model.__contains__ if is_search else self.model.__eq__)
        elif isinstance(operator, ast.Eq | ast.NotEq | ast.Is | ast.IsNot):
            found = self._is_among(left, (right,))
        else:
            found = self._is_among(left, right) if is_search and isinstance(right, tuple) else UNKNOWN
        return found if found is UNKNOWN else bool(found) != isinstance(operator, ast.NotIn | ast.NotEq | ast.IsNot)

    def _is_among(self, member: Result, options: tuple[Result, ...]) -> Result:
        if member is MODEL:
            return False if options == (None,) else self._any_of(options, self.model.__eq__)
        if member is UNKNOWN:
            are_other_vendors = (isinstance(word, str) and assumptions.is_claude(word) is False for word in options)
            return False if all(are_other_vendors) else UNKNOWN
        return member in options if {UNKNOWN, MODEL}.isdisjoint(options) else UNKNOWN

    def _any_of(self, words: Result, matches: Callable[[str], bool]) -> Result:
        """Whether any word matches, or `UNKNOWN`: a word containing the model's name may be its ID on a platform."""
        options = words if isinstance(words, tuple) else (words,)
        texts = [word for word in options if isinstance(word, str)]
        if any(map(matches, texts)):
            return True
        is_open = len(texts) < len(options) or any(self.model in text.replace(".", "-") for text in texts)
        return UNKNOWN if is_open else False


def _is_particular(route: list[Value]) -> bool:
    """Whether the route is particular to the model. Other settings may share a constant, or any entry of a table."""
    return not isinstance(route[0].node, ast.Constant) and all(step.path[-1:] != (ANY,) for step in route)


def _table_keys(node: ast.AST) -> Iterator[str]:
    """Yields the keys that the node is listed under in the enclosing dicts."""
    for table in (outer for outer in tree.around(node) if isinstance(outer, ast.Dict)):
        keys = (key for key, value in zip(table.keys, table.values, strict=True) if tree.contains(value, node))
        yield from filter(None, map(tree.text_of, keys))


def _models_beside(flag: object) -> list[ast.expr]:
    """Returns the model names in the call or the dict that holds a constant."""
    row = (tree.call_with(flag) or tree.parent(flag)) if isinstance(flag, ast.Constant) else None
    cells = tree.arguments_of(row) if isinstance(row, ast.Call) else row.values if isinstance(row, ast.Dict) else []
    return [cell for cell in cells if MODEL_ID.search(tree.text_of(cell) or "")]
