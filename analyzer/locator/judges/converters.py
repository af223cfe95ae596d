"""Finds code that dispatches on the type of a reply's blocks and raises on an unknown type, such as thinking."""

import ast
import re
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.conditions import Condition, conditions, matches_around
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.facts.variables import ANY
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.parameters import ParameterFlow, route_to

TEXT = re.compile(r"text|\w*TextBlock")
MAY_BE_THINKING = (("content", ANY), ("content", 0))
THINKING = re.compile("thinking", re.I)


def raising(program: Program, flow: ParameterFlow) -> Iterator[tuple[ast.stmt, list[Value]]]:
    """Yields each such `raise` or `assert`, with its data flow back to a call whose reply can reach it."""
    among = set(program.project.files.matching(rb"TextBlock|(?:[=(\[{]|case) ?[\"']text[\"']"))
    for module in dict.fromkeys(
        [*program.symbols.naming("raise", among=among), *program.symbols.naming("assert", among=among)]
    ):
        for failure in module.failures:
            routes = flow.routes(map(Value, _subject(failure, flow)))
            for source in routes:
                if isinstance(source.node, ast.Call) and source.path[:2] in MAY_BE_THINKING:
                    route = route_to(routes, source)
                    yield from [(failure, route)] if not any(_is_shielded(step.node) for step in route[:-2]) else ()


def _subject(failure: ast.stmt, flow: ParameterFlow) -> list[ast.expr]:
    """Returns the tested block or its type, if the statement runs for every block type that its tests do not name.

    The tests must name text and must not name thinking.
    """
    own = [Condition(failure.test, False)] if isinstance(failure, ast.Assert) else []
    tests = [(test, holds) for test, holds in (*own, *conditions(failure)) if _tested(test)]
    named: list[ast.AST] = [test for test, _ in tests]
    subjects = [subject for test, _ in sorted(tests, key=lambda pair: tree.start(pair[0])) for subject in _tested(test)]
    for match in matches_around(failure):
        last = match.cases[-1]
        if tree.contains(last, failure) and isinstance(last.pattern, ast.MatchAs) and not last.pattern.pattern:
            named, subjects = [*named, *(case.pattern for case in match.cases)], [*subjects, match.subject]
    parts = [part for test in named for part in tree.walk(test) if isinstance(part, ast.expr)]
    words = {word for part in parts for value in flow.constants(part) for word in words_in(value)}
    is_catch_all = all(_excludes(test, holds) for test, holds in tests)
    return (
        subjects[:1]
        if is_catch_all and any(map(TEXT.fullmatch, words)) and not any(map(THINKING.search, words))
        else []
    )


def _tested(test: ast.expr) -> list[ast.expr]:
    """Returns the expressions whose type the test checks."""
    match test:
        case ast.UnaryOp(operand=operand):
            return _tested(operand)
        case ast.BoolOp(values=operands):
            return [subject for operand in operands for subject in _tested(operand)]
        case ast.Call(func=ast.Name(id="isinstance"), args=[subject, classes]) if "Block" in ast.unparse(classes):
            return [subject]
        case ast.Compare(left=left, comparators=[right]) if not isinstance(getattr(right, "value", ""), int | None):
            calls = [call for call in tree.within(left, ast.Call) if tree.last_name(call) == "type" and call.args]
            return [calls[0].args[0] if calls else left]
    return []


def _excludes(test: ast.expr, holds: bool) -> bool:
    """Whether the test evaluates to `holds` for a block of a type that it does not name."""
    if isinstance(test, ast.UnaryOp):
        return _excludes(test.operand, not holds)
    if isinstance(test, ast.BoolOp):
        decides = any if isinstance(test.op, ast.Or) == holds else all
        return decides(_excludes(operand, holds) for operand in test.values if _tested(operand))
    return holds == (isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.NotEq | ast.NotIn | ast.IsNot))


def _is_shielded(node: object) -> bool:
    """Whether the node is guarded by a test of a block's type, or by a `try` inside a loop."""
    if not isinstance(node, ast.AST):
        return False
    is_filtered = any({"type", "isinstance", "hasattr"} & words_in(test) for test, _ in conditions(node))
    outermost = list(tree.around(node))[::-1]
    loop = next((at for at, outer in enumerate(outermost) if isinstance(outer, tree.For)), len(outermost))
    return is_filtered or any(isinstance(outer, ast.Try) for outer in outermost[loop:])
