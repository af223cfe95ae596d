"""Finds the places that may make a request, by searching bytes before parsing anything."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass

from prefixlint.analyzer.read.node import Node
from prefixlint.analyzer.select.project import Project

SDK_METHODS = frozenset({"create", "stream", "parse", "count_tokens", "tool_runner"})
SDK_RESOURCES = frozenset({"messages", "batches", "with_raw_response", "with_streaming_response"})
SDK_CALL = re.compile(rb"messages[\s\\]*\.\s*(?:create|stream|parse|count_tokens|tool_runner|batches\.c|with_[rs])")
SDK_ALIAS = re.compile(rb"(?:client|beta|\))\.messages\b(?![.\[])")


@dataclass(frozen=True)
class Doorway:
    """How to spot a framework's requests."""

    markers: tuple[bytes, ...]
    """One of these is in the file that sets the framework up."""
    methods: frozenset[str]
    """Called in that file, or in one that imports it."""
    shared: bool = True
    """Whether the call is a method of an object that other files may import."""


DOORWAYS = (
    Doorway(
        (b"litellm.completion", b"litellm.acompletion", b"from litellm import"),
        frozenset({"completion", "acompletion"}),
    ),
    Doorway(
        (b"ChatAnthropic", b"ChatBedrock", b"init_chat_model"), frozenset({"invoke", "ainvoke", "stream", "astream"})
    ),
    Doorway((b"litellm.Router(",), frozenset({"completion", "acompletion"})),
    Doorway((b"pydantic_ai",), frozenset({"run", "run_sync", "run_stream"})),
    Doorway((b".converse", b".invoke_model"), frozenset({"converse", "converse_stream", "invoke_model"}), shared=False),
    Doorway((b"/v1/messages", b"api.anthropic.com"), frozenset({"post", "Request"})),
    Doorway((b"ClaudeAgentOptions",), frozenset({"query", "ClaudeSDKClient"}), shared=False),
)


def called_name(call: Node) -> str:
    function = call.kids[0]
    return function.text if function.kind in ("name", "attr") else ""


def request_sites(project: Project, wrappers: Iterable[str], among: Container[str]) -> list[Node]:
    """Calls, and references such as the one in `to_thread(client.messages.create)`."""
    declared = [name.rpartition(".")[2] for name in wrappers]
    doorways = [*DOORWAYS, *(Doorway((name.encode(),), frozenset({name}), shared=False) for name in declared)]
    methods: dict[str, set[str]] = {path: set() for path, data in project.files.items() if _may_call_sdk(data)}
    for doorway in doorways:
        for path in _files_using(project, doorway):
            methods.setdefault(path, set()).update(doorway.methods)
    return [
        node
        for tree in project.read_all(path for path in methods if path in among)
        for node in tree.walk()
        if _is_sdk_site(node) or _is_framework_site(node, methods[tree.source.path])
    ]


def _may_call_sdk(data: bytes) -> bool:
    if b"messages" not in data:
        return False
    return bool(SDK_CALL.search(data) or (b"nthropic" in data and SDK_ALIAS.search(data)))


def _files_using(project: Project, doorway: Doorway) -> set[str]:
    marked = {path for path, data in project.files.items() if any(marker in data for marker in doorway.markers)}
    if doorway.shared:
        marked |= {importer for path in marked for importer in project.importers(path)}
    calls = re.compile("|".join(rf"{method}[(,]" for method in sorted(doorway.methods)).encode())
    return {path for path in marked if calls.search(project.files[path])}


def _is_sdk_site(node: Node) -> bool:
    if node.kind != "attr" or node.text not in SDK_METHODS or not node.parent:
        return False
    owner = node.kids[0]
    if owner.text in SDK_RESOURCES and owner.kind == "attr":
        return True
    return node.parent.kind == "call" and any(kid.kind == "stars" or kid.text == "messages" for kid in node.parent.kids)


def _is_framework_site(node: Node, methods: set[str]) -> bool:
    if node.text not in methods or node.kind not in ("name", "attr") or not node.parent:
        return False
    return node.parent.kind == "call" and (node.parent.kids[0] is node or node.kind == "attr")
