"""Finds where a program sets up its routes to Claude, which is where the guard goes, and whether it is there."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from prefixlint.analyzer.contract.models import is_other_vendor
from prefixlint.analyzer.frontend import guarding
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.lowering import lowered
from prefixlint.analyzer.frontend.facts.module import Module
from prefixlint.analyzer.frontend.facts.program import resolver
from prefixlint.analyzer.frontend.facts.tree import module_of, parent
from prefixlint.analyzer.frontend.facts.variables import uses_of
from prefixlint.analyzer.frontend.project import CLAUDE, Project
from prefixlint.analyzer.locator.clients import ClientFlow, constructions, is_guard_call, references
from prefixlint.analyzer.locator.unmodelled import unmodelled_calls
from prefixlint.analyzer.locator.vendors import Vendors
from prefixlint.analyzer.model import Route

PLATFORMS = ("", "Bedrock", "BedrockMantle", "Vertex", "Foundry", "AWS", "GoogleCloud")
SDK_CLIENTS = [f"{kind}{name}" for kind in ("", "Async") for name in ("Client", *(f"Anthropic{p}" for p in PLATFORMS))]
SDK_MARKS = rb"Anthropic(?:%s)\b|from anthropic\b|import anthropic\b" % "|".join(PLATFORMS).encode()
LIBRARIES = {
    "litellm": "completion acompletion completion_with_retries acompletion_with_retries Router acreate",
    "any_llm": "completion acompletion messages amessages AnyLLM",
    "langchain": "init_chat_model",
    "langchain_anthropic": "ChatAnthropic",
    "langchain_community": "ChatAnthropic ChatLiteLLM",
    "langchain_google_vertexai": "ChatAnthropicVertex",
    "langchain_litellm": "ChatLiteLLM ChatLiteLLMRouter",
    "pydantic_ai": "AnthropicModel",
    "strands": "AnthropicModel LiteLLMModel",
    "google.adk": "AnthropicLlm Claude LiteLlm",
    "agents": "LitellmModel LitellmProvider",
}
"""The libraries that build their own HTTP clients, with the names by which a program sets them up for Claude."""
AGENTS = {"langchain": "create_agent", "langgraph": "create_react_agent", "pydantic_ai": "Agent", "agents": "Runner"}
"""Agent factories that also accept a model's name in place of a model object from `LIBRARIES`."""
MODEL_BY_NAME = rb"""["'](?:anthropic:|litellm/)"""
GUARDED_HTTP = rb"(?:import|from) (?:httpx2?|requests)\b"
HTTP_CLIENTS = ("Client", "AsyncClient")
OTHER_HTTP = rb"urlopen\(|ClientSession\(|HTTPSConnection\(|urllib3\."
API_MARKS = rb"anthropic-version|api\.anthropic\.com|[\"'}]/v1/messages[\"'?]"

BY_OTHER_HTTP = "it is not sent through httpx or requests; use one of those, or the `anthropic` package"


class Setups:
    """The clients and libraries through which one program reaches Claude."""

    def __init__(self, project: Project) -> None:
        self.project, self.program = project, resolver(project)
        self._flow = ClientFlow(self.program, Vendors(project, []))
        self._others_in = cache(self._find_others)
        self._files_with = cache(lambda pattern: set(project.files.matching(pattern)))

    @cached_property
    def clients(self) -> dict[ast.Call, Route]:
        """The route of each SDK client, keyed by the call that builds the client."""
        classes = references(
            self.program, self._modules("nthropic", SDK_MARKS, self.project.files), "anthropic", SDK_CLIENTS
        )
        return {call: route for call in constructions(self.program, classes) for route in self._route(call, "client")}

    def others(self, paths: Iterable[str]) -> list[Route]:
        """The routes in these files that have no SDK client: libraries and plain HTTP."""
        return [route for path in sorted(paths) if not self.project.is_test(path) for route in self._others_in(path)]

    def _find_others(self, path: str) -> list[Route]:
        named = self._mentions(LIBRARIES, path)
        named += self._mentions(AGENTS, path) if path in self._files_with(MODEL_BY_NAME) else []
        found = self._route(min(named, key=tree.start), "process") if named else []
        found += [
            route for module in self._modules("/messages", API_MARKS, [path]) for route in self._plain_http(module)
        ]
        unmodelled = unmodelled_calls(self.program, [path])
        return found + [Route(call, "process", self.guards_process(path)) for call, _ in unmodelled]

    def sources(self, method: ast.expr, built: Iterable[ast.Call]) -> list[Route]:
        """The routes of the clients in `built` that the method of a request is followed back to."""
        return [route for call in self._flow.sources(method, built) for route in self._route(call, "client")]

    def guards_process(self, path: str) -> bool:
        module = self.program.symbols.module(path) if path in self.project.files.naming(guarding.FOR_PROCESS) else None
        calls = module.calls.get(module.tree, []) if module else []
        return any(self._calls_guard(call, guarding.FOR_PROCESS) for call in calls)

    def _modules(self, word: str, pattern: bytes, among: Iterable[str]) -> list[Module]:
        """The non-test modules that have the word anywhere, and the pattern in their code."""
        named = self._files_with(word.encode())
        paths = (path for path in among if path in named and not self.project.is_test(path))
        in_code = (path for path in paths if self.project.files.has_in_code(path, pattern))
        return list(filter(None, map(self.program.symbols.module, in_code)))

    def _mentions(self, table: dict[str, str], path: str) -> list[ast.expr]:
        found: list[ast.expr] = []
        for package, names in table.items():
            pattern = b"|".join(rb"%s\b(?<!\w%s)" % (name, name) for name in names.encode().split())
            found += references(self.program, self._modules(package, pattern, [path]), package, names.split())
        return [node for node in found if module_of(node).path == path and not _is_for_other_vendor(node)]

    def _plain_http(self, module: Module) -> Iterator[Route]:
        """The routes of plain HTTP requests: the client that is seen to receive the URL, or else the whole process."""
        texts = (
            nodes
            for text, nodes in module.strings.items()
            if re.fullmatch(r"\S*/messages(/|/count_tokens)?(\?\S*)?", text)
        )
        urls = [node for nodes in texts for node in nodes if not _is_served(node)]
        if not urls or module.path not in self.project.files.matching(CLAUDE):
            return
        near = [module.path, *self.project.imports(module.path), *self.project.importers(module.path)]
        users = [path for path in near if self.project.files.has_in_code(path, GUARDED_HTTP)]
        modules = list(filter(None, map(self.program.symbols.module, users)))
        classes = (
            reference
            for name in ("httpx", "httpx2")
            for reference in references(self.program, modules, name, HTTP_CLIENTS)
        )
        built = list(constructions(self.program, classes))
        for url in urls:
            calls = _calls_with(url)
            if seen := [route for call in calls for route in self.sources(call.func, built)]:
                yield from seen
            elif any(
                self.program.symbols.external_name(call.func).startswith(("httpx", "requests.")) for call in calls
            ):
                yield from self._route(url, "process")
            elif "anthropic" not in {origin.module for origins in module.imports.values() for origin in origins}:
                yield from self._route(url, "process") if users else ()
                if not users or any(
                    self.project.files.has_in_code(path, OTHER_HTTP) for path in self._helpers(module, calls)
                ):
                    yield from self._route(url, "none", BY_OTHER_HTTP)

    def _helpers(self, module: Module, calls: list[ast.Call]) -> set[str]:
        """The file that has the URL, and the files of the functions that the URL is passed to."""
        callees = (callee for call in calls for callee, _ in self.program.calls.callees(call))
        return {module.path, *(module_of(callee).path for callee in callees)}

    def _route(self, node: ast.expr, kind: str, obstacle: str = "") -> list[Route]:
        """A list with the node's route, or an empty list if libcst cannot read its file."""
        is_wrapped = kind == "client" and any(map(self._calls_guard, (node, parent(node))))
        # Outside the SDK's client, a request that is signed for AWS cannot be signed again.
        is_covered = not obstacle and not re.search("Bedrock|AWS", tree.dotted(node))
        is_guarded = is_wrapped or (is_covered and self.guards_process(module_of(node).path))
        place = lowered(self.project, node)
        return [Route(place, kind, is_guarded, obstacle)] if place else []

    def _calls_guard(self, node: ast.AST | None, function: str = guarding.FOR_CLIENT) -> bool:
        """Whether the node calls the guard, imported from a copy that exists in the project."""
        if not isinstance(node, ast.Call) or not is_guard_call(self.program, node, function):
            return False
        module = self.program.symbols.external_name(node.func).rpartition(".")[0]
        name, folder = module.lstrip("."), posixpath.dirname(module_of(node).path)
        ending = f"/{name.replace('.', '/')}.py"
        if dots := len(module) - len(name):
            return posixpath.normpath(folder + "/.." * (dots - 1) + ending) in self.project.guards
        return any(path.endswith(ending) for path in self.project.guards)


def _calls_with(url: ast.expr) -> list[ast.Call]:
    """The calls that are passed the URL, or the variable that it is assigned to."""
    while isinstance(holder := parent(url), ast.JoinedStr | ast.BinOp):
        url = holder
    return list(filter(None, map(tree.call_with, uses_of(url))))


def _is_served(url: ast.AST) -> bool:
    """Whether the program serves the URL itself, as in `@app.post("/v1/messages")`."""
    call = tree.call_with(url)
    return call in getattr(parent(call) if call else None, "decorator_list", ())


def _is_for_other_vendor(mention: ast.expr) -> bool:
    call = tree.call_of(mention)
    model = call and (tree.entry(call, "model") or next(iter(call.args), None))
    return is_other_vendor(tree.text_of(model) or "")
