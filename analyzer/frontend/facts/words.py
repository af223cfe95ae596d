"""The words in a piece of code, by which a judge recognises the API's fields. Variable names are left out."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.variables import Variable, mentions, value_given, variable_of
from prefixlint.analyzer.frontend.memo import memoized

TEXTS = ast.Tuple | ast.List | ast.Set


@memoized
def words_in(node: ast.AST) -> set[str]:
    """The strings, keywords, fields and callees in a node. A variable adds the key or strings assigned to it."""
    nodes = tree.walk(node)
    variables = {variable_of(name) for name in nodes if isinstance(name, ast.Name) and tree.is_variable(name)}
    given = (word for variable in variables if not tree.contains(node, variable.scope) for word in _given(variable))
    return {word for word in (*map(word_of, nodes), *given) if word}


def word_of(node: ast.AST) -> str | None:
    if isinstance(node, ast.Constant):
        return None if isinstance(tree.parent(node), ast.Expr) else tree.text_of(node)
    return node.arg if isinstance(node, ast.keyword) else tree.last_name(node)


def _given(variable: Variable) -> Iterator[str | None]:
    for value in filter(None, map(value_given, mentions(variable))):
        yield tree.key_of(value)
        yield from map(tree.text_of, value.elts if isinstance(value, TEXTS) else [value])
