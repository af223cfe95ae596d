"""Finds where Claude is handed to an agent library that has no model, so that this does not pass in silence."""

import re
from collections.abc import Container, Iterator

from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index.names import import_of

LIBRARIES = (
    *(
        "ag2",
        "agent_framework",
        "agno",
        "autogen",
        "autogen_ext",
        "browser_use",
        "camel",
        "crewai",
        "deepagents",
        "dspy",
    ),
    *(
        "haystack_integrations",
        "livekit",
        "llama_index",
        "mirascope",
        "phi",
        "pipecat",
        "semantic_kernel",
        "smolagents",
    ),
)
IMPORT = rb"(?:from|import) (?:%s)\b" % "|".join(LIBRARIES).encode()
CLAUDE = re.compile(r"claude-\w|Anthropic|Claude")


def unmodelled_calls(project: Project, among: Container[str]) -> Iterator[tuple[Node, str]]:
    """Each such call, with its library."""
    named = (path for path in project.files.matching(rb"claude-\w") if path in among)
    paths = [path for path in named if project.files.has_in_code(path, IMPORT)]
    for tree in project.read_all(paths):
        for call in (node for node in tree.walk() if node.kind == "call"):
            source = import_of(next(node for node in call.callee.walk() if node.kind != "attr").text, tree)
            library = source[0].partition(".")[0] if source else ""
            is_outside = source and library in LIBRARIES and not project.resolve(source[0], tree.source.path)
            if is_outside and _names_claude(call):
                yield call, library


def _names_claude(call: Node) -> bool:
    """In its own name, in an argument, or in a constant that it is passed."""
    given = [one.value if one.kind == "keyword" else one for one in call.arguments]
    constants = [use.statement for one in given if one.kind == "name" for use in call.root.spelling(one.text)]
    values = [one.value for one in constants if one.kind == "assign" and one.value.kind == "str"]
    return any(CLAUDE.search(one.text) for one in (call.callee, *given, *values) if " " not in one.text)
