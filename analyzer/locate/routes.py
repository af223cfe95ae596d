"""The routes by which a program reaches Claude: where the guard can go on each, and whether it is there."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from prefixlint.analyzer.facts import tree
from prefixlint.analyzer.facts.module import Module
from prefixlint.analyzer.facts.parsing import lowered
from prefixlint.analyzer.facts.program import Program
from prefixlint.analyzer.facts.tree import module_of, parent
from prefixlint.analyzer.index import guarding
from prefixlint.analyzer.index.programs import programs
from prefixlint.analyzer.index.project import CLAUDE, Project
from prefixlint.analyzer.index.unmodelled import unmodelled_calls
from prefixlint.analyzer.locate.clients import ClientFlow, constructions, is_guard_call, references
from prefixlint.analyzer.locate.vendors import Vendors
from prefixlint.analyzer.model import Request, Route
from prefixlint.analyzer.syntax.node import Node

PLATFORMS = ("", "Bedrock", "BedrockMantle", "Vertex", "Foundry", "AWS", "GoogleCloud")
SDK_CLIENTS = [f"{kind}{name}" for kind in ("", "Async") for name in ("Client", *(f"Anthropic{p}" for p in PLATFORMS))]
SDK_MARKS = rb"Anthropic(?:%s)\b|(?:from|import) anthropic\b" % "|".join(PLATFORMS).encode()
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
"""Those that build HTTP clients of their own, with the names by which a program sets them up for Claude."""
AGENTS = {"langchain": "create_agent", "langgraph": "create_react_agent", "pydantic_ai": "Agent", "agents": "Runner"}
"""These also take a model's name, in place of one of the above."""
MODEL_BY_NAME = rb"""["'](?:anthropic:|litellm/)"""
HTTP_PACKAGES = ("httpx", "httpx2", "requests")
OTHER_HTTP = rb"urlopen\(|ClientSession\(|HTTPSConnection\(|urllib3\."
API_MARKS = rb"anthropic-version|api\.anthropic\.com|[\"'}]/v1/messages[\"'?]"

USE_THE_SDK = "call Claude through the `anthropic` package"
FROM_OUTSIDE = "its client is not built in this project; call `guard(client)` on it, in the program that builds it"
BY_OTHER_HTTP = "it is not sent through httpx or requests; use one of those, or " + USE_THE_SDK
BY_AWS = "botocore or a framework signs it for Bedrock; use `anthropic.AnthropicBedrock`"
BY_GATEWAY = f"a gateway makes the real request from it; guard that gateway, or {USE_THE_SDK}"
OBSTACLES = {
    "converse": BY_AWS,
    "openai": BY_GATEWAY,
    "chat-openai": BY_GATEWAY,
    "agent-sdk": "the Claude Agent SDK sends it from another process; mend the cause",
}
"""By the library of a traced request."""
OBSTACLES_BY_CALL = {r"\.(converse|invoke_model)\w*$": BY_AWS, r"completions\.\w+$": BY_GATEWAY}
OBSTACLES_BY_MODEL = {r"bedrock\w*[/:]": BY_AWS, r"(openrouter|openai|litellm_proxy)[/:]": BY_GATEWAY}
SDK_CALL = re.compile(r"\.messages\.(with_\w+\.)?(create|stream|parse|count_tokens|tool_runner|thread)\b")


class Routes:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._programs: list[_ProgramRoutes] = []
        self._of_site: dict[Node, list[Route]] = {}

    def _around(self, path: str) -> "_ProgramRoutes":
        if not any(path in known.paths for known in self._programs):
            self._programs.append(_ProgramRoutes(self.project, programs(self.project, {path})[0]))
        return next(known for known in self._programs if path in known.paths)

    def of(self, site: Node, request: Request | None = None) -> list[Route]:
        """Those that a request may take. There is always one, if only to say why it cannot be guarded."""
        if obstacle := request and _obstacle(request):
            return [Route(site, "none", obstacle=obstacle)]
        if site not in self._of_site:
            self._of_site[site] = self._around(site.source.path).of(site, request.api if request else "")
        return self._of_site[site]

    def within(self, paths: set[str]) -> list[Route]:
        """Those that are set up in these files."""
        named = paths.intersection(self.project.files.matching(CLAUDE + b"|litellm|any_llm|lang(?:chain|graph)"))
        around = dict.fromkeys(map(self._around, sorted(named)))
        return [route for program in around for route in program.routes if route.node.source.path in paths]


def _obstacle(request: Request) -> str:
    if request.api == "sdk":
        return ""
    by_model = (why for start, why in OBSTACLES_BY_MODEL.items() if all(re.match(start, m) for m in request.models))
    is_named = request.models and not request.is_model_open
    return OBSTACLES.get(request.api) or (
        BY_AWS if request.platforms == {"bedrock"} else next(by_model, "") if is_named else ""
    )


class _ProgramRoutes:
    def __init__(self, project: Project, paths: frozenset[str]) -> None:
        self.project, self.paths, self.program = project, paths, Program(project, paths)

    @cached_property
    def routes(self) -> list[Route]:
        return list(dict.fromkeys([*self._sdk.values(), *self._others]))

    def of(self, site: Node, api: str) -> list[Route]:
        path, call = site.source.path, self._call_at(site)
        spelled = " ".join(map(tree.dotted, [call.func, *call.args[:2]])) if call else ""
        for pattern, why in OBSTACLES_BY_CALL.items():
            if call and re.search(pattern, tree.dotted(call)):
                return [Route(site, "none", obstacle=why)]
        if api == "sdk" or (SDK_CALL.search(spelled) and "litellm" not in spelled):
            found = (self._sources(call) if call else []) or self._nearest(path, list(self._sdk.values()), False)
        elif api in ("", "wrapper", "seam"):
            found = self._nearest(path, self.routes, True)
        elif api == "http":
            found = self._nearest(path, self._others, True) or [Route(site, "none", obstacle=BY_OTHER_HTTP)]
        else:  # A library's model may also be passed in, or named by a setting.
            found = self._nearest(path, self._others, True) or [Route(site, "process", self._guards_process(path))]
        return found or [Route(site, "none", self._guards_process(path), FROM_OUTSIDE)]

    def _call_at(self, site: Node) -> ast.Call | None:
        module = self.program.symbols.module(site.source.path)
        for call in (call for group in module.calls.values() for call in group) if module else ():
            if module and module.offset(call.end_lineno or 1, call.end_col_offset or 0) == site.end:
                return call
        return None

    def _sources(self, call: ast.Call) -> list[Route]:
        found = (
            self._sdk.get(source) or self._route(source, "client") for source in self._flow.sources(call, self._sdk)
        )
        return list(filter(None, found))

    def _nearest(self, path: str, routes: list[Route], may_be_local: bool) -> list[Route]:
        """Where no flow shows which: all in the request's file, or else in those connected with it, or else all."""
        for paths in ({path} if may_be_local else (), self.project.program_of(path), self.paths):
            if found := [route for route in routes if route.node.source.path in paths]:
                return found
        return []

    @cached_property
    def _flow(self) -> ClientFlow:
        return ClientFlow(self.program, Vendors(self.project, []))

    def _modules(self, word: str, pattern: bytes) -> list[Module]:
        """Those with the word anywhere, and the pattern in their code."""
        paths = (path for path in self.program.symbols.matching(word.encode()) if not self.project.is_test(path))
        in_code = (path for path in paths if self.project.files.has_in_code(path, pattern))
        return list(filter(None, map(self.program.symbols.module, in_code)))

    def _mentions(self, table: dict[str, str]) -> list[ast.expr]:
        found: list[ast.expr] = []
        for package, names in table.items():
            modules = self._modules(package, rb"(?:%s)\b" % names.replace(" ", "|").encode())
            found += references(self.program, modules, package, names.split())
        return found

    @cached_property
    def _sdk(self) -> dict[ast.Call, Route]:
        modules = self._modules("nthropic", SDK_MARKS)
        calls = constructions(self.program, references(self.program, modules, "anthropic", SDK_CLIENTS))
        return {call: route for call in calls if (route := self._route(call, "client"))}

    @cached_property
    def _others(self) -> list[Route]:
        """One for each file that sets up a library, and those of plain HTTP."""
        by_name = self.program.symbols.matching(MODEL_BY_NAME)
        named = self._mentions(LIBRARIES) + [it for it in self._mentions(AGENTS) if module_of(it).path in by_name]
        first = {module_of(node): node for node in sorted(named, key=tree.order, reverse=True)}
        found = [self._route(node, "process") for node in first.values()]
        found += [route for module in self._modules("/messages", API_MARKS) for route in self._plain_http(module)]
        for call, _ in unmodelled_calls(self.project, self.paths):
            path = call.source.path
            found += [] if self.project.is_test(path) else [Route(call, "process", self._guards_process(path))]
        return list(filter(None, found))

    def _plain_http(self, module: Module) -> Iterator[Route | None]:
        """The file with the address often leaves the sending to one that it imports, or that imports it."""
        texts = (nodes for text, nodes in module.strings.items() if re.fullmatch(r"\S*/messages/?(\?\S*)?", text))
        urls = [node for nodes in texts for node in nodes if not _is_served(node)]
        if not urls or module.path not in self.project.files.matching(CLAUDE):
            return
        own = self._http_routes([module.path])
        if self.project.files.has_in_code(module.path, OTHER_HTTP):
            yield from [*own, self._route(urls[0], "none", BY_OTHER_HTTP)]
        elif own or "anthropic" not in {it.module for origins in module.imports.values() for it in origins}:
            near = (self._http_routes(find(module.path)) for find in (self.project.imports, self.project.importers))
            yield from own or next(filter(None, near), [self._route(urls[0], "none", BY_OTHER_HTTP)])

    def _http_routes(self, paths: Iterable[str]) -> list[Route | None]:
        own = (path for path in sorted(paths) if not self.project.is_test(path))
        modules, found = list(filter(None, map(self.program.symbols.module, own))), []
        for package in HTTP_PACKAGES:
            clients = constructions(self.program, references(self.program, modules, package, ["Client", "AsyncClient"]))
            found += [self._route(call, "client") for call in clients]
            functions = references(self.program, modules, package, ["post", "request", "stream", "Session"])
            found += [self._route(node, "process") for node in functions]
        return found

    def _route(self, node: ast.expr, kind: str, obstacle: str = "") -> Route | None:
        is_wrapped = kind == "client" and any(is_guard_call(self.program, call) for call in (node, parent(node)))
        # Outside the SDK's client, a request that is signed for AWS cannot be signed again.
        is_covered = not obstacle and not re.search("Bedrock|AWS", tree.dotted(node))
        is_guarded = is_wrapped or (is_covered and self._guards_process(module_of(node).path))
        place = lowered(self.project, node)
        return Route(place, kind, is_guarded, obstacle) if place else None

    def _guards_process(self, path: str) -> bool:
        module = self.program.symbols.module(path) if path in self.project.files.naming(guarding.FOR_PROCESS) else None
        calls = module.calls.get(module.tree, []) if module else []
        return any(is_guard_call(self.program, call, guarding.FOR_PROCESS) for call in calls)


def _is_served(url: ast.AST) -> bool:
    """As in `@app.post("/v1/messages")`."""
    call = tree.call_with(url)
    return call in getattr(parent(call) if call else None, "decorator_list", ())
