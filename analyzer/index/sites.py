"""Finds the places that may make a request, by searching bytes before parsing anything."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field

from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index.names import attributes, import_of, is_renamed, mentions

SDK_METHODS = frozenset({"create", "stream", "parse", "count_tokens", "tool_runner", "thread"})
SDK_RESOURCES = frozenset({"messages", "batches", "with_raw_response", "with_streaming_response"})


@dataclass(frozen=True)
class Doorway:
    """How to spot a library's requests. Each pattern starts with plain text, which makes the search fast."""

    marks: tuple[bytes, ...]
    """One of these patterns is in the code of the file that sets the library up."""
    methods: frozenset[str] = frozenset()
    call: bytes = b""
    """A pattern in the file with the request, if that may also be a file that imports the other."""
    by_name: bool = False
    """Whether such a file must use the name that the mark is assigned to."""
    library: bytes = b""
    """A pattern that the file with the mark has too, as does a file that it hands its model to."""
    needs_claude: bool = False
    """Whether the library is another vendor's, and of interest only near the name of a Claude model."""
    is_gateway: bool = False
    """The same, for a client that a program with its own way to Claude most likely uses for another vendor."""


COMPLETIONS = frozenset({"completion", "acompletion"})
OTHER_COMPLETIONS = frozenset({"completion_with_retries", "acompletion_with_retries", "acreate"})
LANGCHAIN = frozenset(
    {"invoke", "ainvoke", "stream", "astream", "astream_events", "compile", "create_agent", "create_react_agent"}
    | {"batch", "abatch", "batch_as_completed", "abatch_as_completed"}
)
AS_FUNCTION = rb"(?=[ \t]*(?:[(,)\]};#\\\r\n]|(?:as|if|else|or)\b|\Z))"
"""What follows the name of a function that is called, imported or handed on, and not a word in a string."""
CLAUDE_MODEL, API_HOST = rb"claude-\w", rb"api\.anthropic\.com"
ROUTED_MODEL = rb"anthropic/claude-|" + API_HOST
DOORWAYS = (
    Doorway(
        (
            rb"messages(?:(?<!\.threads\.messages)[\s\\]*\.\s*(?:(?:create|stream|parse|count_tokens|tool_runner|thread)\b"
            rb"|batches\.c|with_[rs])|(?:(?<=client\.messages)|(?<=beta\.messages)|(?<=\)\.messages))\b(?![.\[]))",
        )
    ),
    Doorway((rb"litellm\b",), COMPLETIONS, rb"completion\b(?:(?<=\bcompletion)|(?<=\bacompletion))" + AS_FUNCTION),
    Doorway((rb"litellm\b",), OTHER_COMPLETIONS, rb"completion_with_retries\(|messages\.acreate\("),
    Doorway((rb"any_llm\b",), COMPLETIONS | {"messages", "amessages"}),
    Doorway(
        (
            rb"Chat(?:Anthropic|Bedrock|LiteLLM)(?<!\wChatAnthropic)",
            b"init_chat_model",
            rb"create_(?:react_)?agent\b(?<!def create_agent)",
        ),
        LANGCHAIN,
        rb"\.a?(?:invoke\b|stream\b|batch)|\.compile\(|create_(?:react_)?agent\(",
        library=rb"lang(?:chain|graph)",
    ),
    Doorway((rb"\.astream_events\b",), LANGCHAIN, library=b"ChatAnthropic"),
    Doorway((b"ChatOpen(?:AI|Router)",), LANGCHAIN, rb"\.a?(?:invoke|stream)\b|\.compile\(|_agent\(", is_gateway=True),
    Doorway((rb"chat\.completions\.(?:create|parse)\b",), frozenset({"create", "parse"}), is_gateway=True),
    Doorway(
        (b"pydantic_ai",),
        frozenset({"run", "run_sync", "run_stream", "run_stream_sync", "run_stream_events", "iter"}),
        rb"\.(?:run(?:_sync|_stream|\b)|iter\()",
    ),
    Doorway((rb"strands(?:(?<=from strands)[\w.]* import|(?<=import strands)\b)",), frozenset({"Agent"})),
    Doorway(
        (rb"google\.adk\b",),
        frozenset({"Agent", "LlmAgent", "run_async"}),
        rb"Agent\(|\.run_async\(",
        needs_claude=True,
    ),
    Doorway(
        (rb"from agents import[^=]{0,400}?Runner",), frozenset({"run", "run_sync", "run_streamed"}), needs_claude=True
    ),
    Doorway(
        (rb"\.converse(?:_stream)?\b", rb"\.invoke_model(?:_with_response_stream)?\b"),
        frozenset({"converse", "converse_stream", "invoke_model", "invoke_model_with_response_stream"}),
    ),
    Doorway(
        (rb"/v1/messages/?[\"']", API_HOST),
        frozenset({"post", "Request"}),
        rb"\.post(?<!router\.post)(?<!app\.post)[(,]|urlopen\(",
        by_name=True,
    ),
    Doorway((rb"/v1/messages/?[\"']", API_HOST), frozenset({"request", "stream"}), rb"\.(?:request|stream)\(\s*.POST"),
    Doorway((b"ClaudeAgentOptions",), frozenset({"query", "ClaudeSDKClient"})),
)


@dataclass
class Sought:
    """The methods to look for in one file."""

    methods: set[str] = field(default_factory=set)
    of_libraries: set[str] = field(default_factory=set)
    """Those that are not the SDK's."""


def request_files(project: Project, wrappers: Iterable[str], among: Container[str]) -> dict[str, Sought]:
    sought: dict[str, Sought] = defaultdict(Sought)
    direct: set[str] = set()
    for doorway in sorted(_doorways(wrappers), key=lambda one: one.is_gateway):
        for path in _files_using(project, doorway, direct):
            direct.update([] if doorway.is_gateway else [path])
            sought[path].methods.update(doorway.methods or SDK_METHODS)
            sought[path].of_libraries.update(doorway.methods)
    return {path: one for path, one in sought.items() if path in among}


def request_sites(project: Project, files: Mapping[str, Sought]) -> list[Node]:
    """Calls, and references such as the one in `to_thread(client.messages.create)`."""
    questions = {path: f"sites {sorted(one.methods)} {sorted(one.of_libraries)}" for path, one in files.items()}
    found = project.about(questions, lambda tree: _sites(tree, files[tree.source.path]))
    trees = project.read_all(path for path, addresses in found.items() if addresses)
    return [tree.at(address) for tree in trees for address in found[tree.source.path]]


def _sites(tree: Node, sought: Sought) -> list[tuple[int, ...]]:
    others = sought.of_libraries
    return [
        node.address
        for method in sorted(sought.methods)
        for node in (mentions if method in others and _may_be_name(method, tree) else attributes)(method, tree)
        if _is_sdk_site(node) or (method in others and _is_framework_site(node, method))
    ]


def _may_be_name(method: str, tree: Node) -> bool:
    """Whether a request may be made by the bare name, as an imported function or a wrapper is called."""
    is_function = not method.endswith("completion") or import_of(method, tree) or is_renamed(method, tree)
    return method not in ("create", "parse") and bool(is_function)


def _doorways(wrappers: Iterable[str]) -> list[Doorway]:
    declared = (name.rpartition(".")[2] for name in wrappers)
    return [*DOORWAYS, *(Doorway((re.escape(name).encode(),), frozenset({name})) for name in declared)]


def _is_near_claude(project: Project, path: str, doorway: Doorway, direct: set[str]) -> bool:
    if doorway.is_gateway and not direct.isdisjoint(project.program_of(path)):
        return project.files.has_in_code(path, ROUTED_MODEL)
    named = project.program_of(path).intersection(project.files.matching(CLAUDE_MODEL))
    return any(not project.is_test(one) and project.files.has_in_code(one, CLAUDE_MODEL) for one in named)


def _files_using(project: Project, doorway: Doorway, direct: set[str]) -> set[str]:
    files = project.files
    is_foreign = doorway.needs_claude or doorway.is_gateway
    if is_foreign and not files.matching(CLAUDE_MODEL) and not files.matching(API_HOST):
        return set()  # Each search of all files counts, in a project with no request.
    found = ((path, mark) for mark in doorway.marks for path in files.matching(doorway.library or mark))
    marked = {path for path, mark in found if project.files.has_in_code(path, mark)}
    if is_foreign:
        marked = {path for path in marked if _is_near_claude(project, path, doorway, direct)}
    if not doorway.call:
        return marked
    for path in list(marked):
        names = _assigned(files[path], doorway.marks) if doorway.by_name else [b""]
        importers = project.importers(path) if names else ()
        marked.update(one for one in importers if any(not name or name in files[one] for name in names))
        if doorway.library:  # A model is also handed down, as to the nodes of a graph.
            marked.update(project.imports(path).intersection(files.matching(doorway.library)))
    return {path for path in marked if project.files.has_in_code(path, doorway.call)}


def _assigned(data: bytes, marks: tuple[bytes, ...]) -> list[bytes]:
    starts = (one.start() for mark in marks for one in re.finditer(mark, data))
    lines = (data[data.rfind(b"\n", 0, start) + 1 : start] for start in starts)
    return [match[1] for line in lines if (match := re.match(rb"(?:    |\t)?(\w+)[^=(]*= ", line))]


def _is_sdk_site(node: Node) -> bool:
    if node.kind != "attr" or node.text not in SDK_METHODS or not node.parent:
        return False
    owner, holder = node.owner, node.parent
    is_replaced = holder.kind == "attr" or (holder.kind == "assign" and holder.value is not node)  # As a test does.
    path = {one.text for one in owner.walk() if one.kind == "attr"}
    if is_replaced or path & {"completions", "responses"}:
        return False
    if owner.text in SDK_RESOURCES and owner.kind == "attr":
        return "messages" in path
    # A resource that is kept under another name.
    is_alias = owner.kind == "name" or (owner.kind == "attr" and owner.owner.text == "self")
    return (
        is_alias and holder.kind == "call" and any(kid.kind == "stars" or kid.text == "messages" for kid in holder.kids)
    )


def _is_framework_site(node: Node, method: str) -> bool:
    call = node.parent
    if not call or call.kind != "call" or (method in ("post", "Request") and _posts_elsewhere(call)):
        return False
    if method == "request" or (
        method == "stream" and not any(node.root.spelling("invoke")) and "POST" in node.source.text
    ):
        return call.callee is node and [one.text for one in call.arguments[:1]] == ["POST"]
    is_imported = node.kind == "name" and import_of(node.text, node.root) is not None
    if method in ("create", "parse"):
        return node.kind == "attr" and node.owner.text == "completions"
    if method == "compile":
        return (
            node.kind == "attr"
            and call.callee is node
            and any(node.root.spelling("StateGraph"))
            and node.owner.text != "re"
        )
    if method.endswith(("Agent", "_agent")):
        return call.callee is node and (is_imported or node.kind == "attr") and _is_outside(node)
    if method == "iter":
        return node.kind == "attr" and call.callee is node
    if method.endswith("messages"):
        return is_imported or (call.callee is node and call.keyword("model") is not None)
    if method.endswith("completion") and node.kind == "name" and not is_imported:
        return False
    if method.endswith("completion") and node.kind == "attr" and call.callee is node:
        # A project's own wrapper often has the same name, and is not told the model.
        is_module = node.owner.kind == "name" and import_of(node.owner.text, node.root) is not None
        return is_module or any(one.kind == "stars" or one.text == "model" for one in call.arguments)
    return call.callee is node or node.kind == "attr" or is_imported


def _posts_elsewhere(call: Node) -> bool:
    url = call.keyword("url") or call.kids[:2][-1]
    end = url.last if url.kind in ("fstring", "binary") and url.kids else url
    return end.kind == "str" and "messages" not in end.text


def _is_outside(name: Node) -> bool:
    source = import_of(name.text if name.kind == "name" else name.owner.text, name.root)
    return bool(source and source[0].startswith(("lang", "strands", "google.adk")))
