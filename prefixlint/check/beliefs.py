"""`prefixlint trace`: where a request's history, `system`, `tools` and model come from."""

import re
from collections.abc import Iterator
from pathlib import Path

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.analysis import analyze
from prefixlint.analyzer.frontend.programs import divided
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.source.limits import with_deep_stack
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import Analysis, Message, Prompt, Request, Site
from prefixlint.analyzer.origins import CHANGING, of_kind
from prefixlint.check import settings, workspace
from prefixlint.check.settings import UsageError
from prefixlint.checks.grading import trigger

MAX_SHOWN = 12


def lines(place: str) -> list[str]:
    match = re.fullmatch(r"(.*?)(?::(\d+))?", place, re.S)
    assert match
    chosen = settings.for_paths([match[1]])
    files = workspace.from_paths([match[1]], chosen, Path.cwd())
    project = next(divided(files.files, files.selected), None) or Project.of({})
    traced = with_deep_stack(
        lambda: analyze(project, files.selected.intersection(project.files), chosen.wrappers, chosen.target_model)
    )
    sites = [site for site in traced.sites if site.node.source.path in files.selected and _is_on(site.node, match[2])]
    if not sites:
        problems = [
            why for path, why in {**files.errors, **project.errors}.items() if path.endswith(Path(match[1]).name)
        ]
        raise UsageError(f"{place}: {problems[0] if problems else 'no Claude request is made here'}")
    return [line for site in sites for line in (*Beliefs(files, traced).of(site), "")][:-1]


def _is_on(node: Node, line: str | None) -> bool:
    return not line or node.source.position(node.statement.start)[0] <= int(line) <= node.source.position(node.end)[0]


class Beliefs:
    def __init__(self, files: workspace.Workspace, traced: Analysis) -> None:
        self.files, self.traced = files, traced

    def at(self, node: Node) -> str:
        return f"{self.files.shown(node.source.path)}:{node.source.position(node.start)[0]}"

    def of(self, site: Site) -> Iterator[str]:
        yield f"{self.at(site.node)} {site.status}: {site.reason}"
        if site.source:
            yield f"  trail lost: {self.at(site.source)} `{site.source.brief()}`"
        if site.request:
            yield from self._request(site.request)
        for located in (
            found for found in self.traced.located if site.node.statement in (own.node.statement for own in found.sites)
        ):
            yield "  located:"
            yield from (
                f"    {part}: {self.files.shown(at.path)}:{at.line} `{at.text}`" for part, at in located.outline
            )
            yield from (
                f"    edit ({judgement.rule}): {self.at(judgement.node)} `{judgement.node.brief()}`"
                for judgement in located.judgements
            )

    def _request(self, request: Request) -> Iterator[str]:
        calls = [*request.stack, request.node]
        yield f"  starts in: {ir.qualified_name(calls[0])} ({self.at(calls[0])})"
        yield from (f"    then {self.at(call)} `{call.first.brief()}`" for call in calls if isinstance(call, ir.Call))
        yield f"  model: {', '.join(request.models) or 'not resolved'}" + ", or as configured" * bool(
            request.models and request.is_model_open
        )
        yield from self._prompt("system", request.system)
        yield from self._prompt("tools", request.tools)
        yield "  history:"
        shown = list(dict.fromkeys(map(self._message, request.messages)))
        yield from (f"    {line}" for line in shown[-MAX_SHOWN:])
        conversations = (conversation for conversation in self.traced.conversations if request in conversation.requests)
        edits = {(edit.kind, edit.node): None for conversation in conversations for edit in conversation.edits}
        yield from (f"  edit ({kind}): {self.at(node)} `{node.brief()}`" for kind, node in edits)
        yield from (f"  assumes {name}: {assumptions.MEANINGS[name]}" for name in sorted(request.assumes))

    def _prompt(self, name: str, prompt: Prompt) -> Iterator[str]:
        yield f"  {name}:" + ("" if prompt.given else " none" if prompt.known else " not known")
        texts = sorted({self.at(origin.node) for origin in of_kind(prompt.origins, ["literal"]) if origin.node})
        if texts:
            yield f"    text from {', '.join(texts[:MAX_SHOWN])}" + ", ..." * (len(texts) > MAX_SHOWN)
        read = {
            (origin.kind, origin.node): origin
            for origin in of_kind(prompt.origins, CHANGING | {"input"})
            if origin.node
        }
        yield from (f"    {trigger((origin,))} at {self.at(node)}" for (_, node), origin in read.items() if node)
        skipped = (origin for origin in of_kind(prompt.origins, ["skipped"]) if origin.node)
        yield from (f"    the result of `{origin.detail}`, which cost too much to follow" for origin in skipped)

    def _message(self, message: Message) -> str:
        if message.foreign:
            return f"messages from outside the trace, at {self.at(message.foreign)}"
        facts = ["a reply" + " with its thinking" * message.has_thinking] if message.replies else []
        facts += ["sometimes"] * message.maybe + ["loaded from a store"] * message.reloaded
        facts += [f"cut at {self.at(cut.node)}" for cut in message.cuts if cut.kind != "head"]
        return ", ".join([f"{message.role or 'a message'}, added at {self.at(message.placed)}", *facts])
