"""Writes new code the way its file is written."""

import re
from collections import Counter
from functools import cached_property
from string import Template

from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.source.limits import TOKEN
from prefixlint.analyzer.frontend.source.text import LINE_END
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node

SHORT_STRING = re.compile(r'""".*?"""|"((?:[^"\\\n]|\\.)*)"', re.S)


def indent_of(node: Node) -> str:
    """The white space at the start of the node's line."""
    line = node.source.text[node.source.line_start(node.start) : node.start]
    return line[: len(line) - len(line.lstrip())]


def starts_line(node: Node) -> bool:
    return node.start - node.source.line_start(node.start) == len(indent_of(node))


class Style:
    def __init__(self, tree: Node) -> None:
        self.tree = tree
        first = LINE_END.search(tree.source.text)
        self.newline = first[0] if first else "\n"

    @cached_property
    def step(self) -> str:
        blocks = (node for node in self.tree.walk() if isinstance(node, ir.Block) and node.kids and starts_line(node))
        return next(map(indent_of, blocks), "    ")

    @cached_property
    def quote(self) -> str:
        strings = (token for token in TOKEN.findall(self.tree.source.code) if token[0] in "'\"")
        tally = Counter(string[0] for string in strings if string[:3] != string[0] * 3)
        return "'" if tally["'"] > tally['"'] else '"'

    def write(self, template: str, indent: str = "", /, **parts: str) -> str:
        """Restyle a template, then fill in its `$names`, so that the user's own code goes in unchanged."""
        if '"' in template and self.quote == "'":
            template = SHORT_STRING.sub(lambda m: m[0] if m[1] is None or "'" in m[1] else f"'{m[1]}'", template)
        first, *rest = template.split("\n")
        lines = [re.sub("^(?:    )+", lambda m: self.step * (len(m[0]) // 4), line) for line in rest]
        return Template(self.newline.join([first, *(line and indent + line for line in lines)])).substitute(parts)


@memoized
def style_of(tree: Node) -> Style:
    """The style of a file. It is cached, since detecting it reads the whole tree."""
    return Style(tree)
