"""Which of a program's routes to Claude each request may take."""

import ast
import re
from collections.abc import Callable, Collection, Container, Iterable

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.module import Module
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.locator.setups import BY_OTHER_HTTP, Setups
from prefixlint.analyzer.model import Request, Route

NOT_FOUND = "no client was found for it in this project; write `client = guard(client)` where that is built"
BY_AWS = "botocore or a framework signs it for Bedrock; use `anthropic.AnthropicBedrock`"
BY_GATEWAY = "a gateway makes the real request from it; guard that gateway, or use the `anthropic` package"
OBSTACLES = {
    "converse": BY_AWS,
    "openai": BY_GATEWAY,
    "chat-openai": BY_GATEWAY,
    "agent-sdk": "the Claude Agent SDK sends it from another process; mend the cause",
}
"""Why the guard cannot cover a traced request, by the library that sends it."""
OBSTACLES_BY_CALL = {r"\.(converse|invoke_model)\w*$": BY_AWS, r"completions\.\w+$": BY_GATEWAY}
OBSTACLES_BY_MODEL = {r"bedrock\w*[/:]": BY_AWS, r"(openrouter|openai|litellm_proxy)[/:]": BY_GATEWAY}
METHODS = re.compile(r"create|stream|parse|count_tokens|tool_runner|thread|converse\w*|invoke_model\w*")
SENDS = re.compile("|".join([r"\.messages\.(with_\w+\.)?\w+$", *OBSTACLES_BY_CALL]))


class Routes:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.setups = Setups(project)
        self._of_site: dict[Node, list[Route]] = {}

    def of(self, site: Node, request: Request | None = None) -> list[Route]:
        """The routes of a request site. There is always one, if only to say why the request cannot be guarded."""
        if obstacle := request and _obstacle(request):
            return [Route(site, "none", obstacle=obstacle)]
        if site not in self._of_site:
            self._of_site[site] = self._find(site, request.api if request else "")
        return self._of_site[site]

    def within(self, paths: set[str]) -> list[Route]:
        """The routes that are set up in these files."""
        return list(dict.fromkeys([*self._clients_in(paths), *self.setups.others(paths)]))

    def _find(self, site: Node, api: str) -> list[Route]:
        path, setups = site.source.path, self.setups
        others, whole = self._nearest(path, setups.others), Route(site, "process", setups.guards_process(path))
        if api == "http":
            return others or [Route(site, "none", obstacle=BY_OTHER_HTTP)]
        if api not in ("", "sdk", "wrapper"):  # A library's model may be passed in, or be a setting.
            return others or [Route(site, "none", obstacle=BY_AWS) if api == "strands" else whole]
        module = setups.program.symbols.module(path)
        own = _methods_in([site], module) if module else []
        # A site may be only a body, or the call of a helper. It then stands for what is sent near it.
        near = [] if own else [route for route in others if route.node.source.path == path]
        methods = own or (_methods_in([site.scope] if near else [site.scope, site.root], module) if module else [])
        found = [*near, *(route for method in methods for route in self._of_method(method, whole, setups))]
        return list(dict.fromkeys(found)) or self._unknown(whole, others, setups)

    def _of_method(self, method: ast.expr, whole: Route, setups: Setups) -> list[Route]:
        name = tree.dotted(method)
        if obstacle := next((why for pattern, why in OBSTACLES_BY_CALL.items() if re.search(pattern, name)), ""):
            return [Route(whole.node, "none", obstacle=obstacle)]
        return setups.sources(method, setups.clients) or self._unknown(whole, [], setups)

    def _unknown(self, whole: Route, others: list[Route], setups: Setups) -> list[Route]:
        """The routes of a request whose client is unknown. Guarding the likely clients is not enough for it."""
        likely = [*others, *self._nearest(whole.node.source.path, self._clients_in)]
        return [*likely, whole] if likely else [Route(whole.node, "none", whole.is_guarded, NOT_FOUND)]

    def _clients_in(self, paths: Container[str]) -> list[Route]:
        return [route for route in self.setups.clients.values() if route.node.source.path in paths]

    def _nearest(self, path: str, routes_in: Callable[[Collection[str]], list[Route]]) -> list[Route]:
        """The routes in this file, or else in the files that are connected with it, or else in the whole project."""
        return routes_in({path}) or routes_in(self.project.program_of(path)) or routes_in(self.project.files)


def _methods_in(places: Iterable[Node], module: Module) -> list[ast.expr]:
    """The methods that send a request, in the first of these places that has any."""
    named = (node for name, nodes in module.attributes.items() if METHODS.fullmatch(name) for node in nodes)
    methods = [node for node in named if SENDS.search(tree.dotted(node)) and "litellm" not in tree.dotted(node)]
    offsets = {method: module.offset(method.end_lineno or 1, method.end_col_offset or 0) for method in methods}
    near = ([method for method in methods if code.start < offsets[method] <= code.end] for code in places)
    return list(next(filter(None, near), []))


def _obstacle(request: Request) -> str:
    if request.api == "sdk":
        return ""
    if request.api in OBSTACLES or request.platforms == {"bedrock"}:
        return OBSTACLES.get(request.api, BY_AWS)
    by_model = (
        why for start, why in OBSTACLES_BY_MODEL.items() if all(re.match(start, model) for model in request.models)
    )
    return next(by_model, "") if request.models and not request.is_model_open else ""
