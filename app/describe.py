"""From an issue, which points into syntax trees, to a finding, which is plain data."""

from prefixlint.analyzer.read.node import Node
from prefixlint.app.findings import Finding, Fix, Related, TextEdit
from prefixlint.app.patches import patch
from prefixlint.app.workspace import Workspace
from prefixlint.checks import RULES
from prefixlint.checks.rule import Issue
from prefixlint.fixes.plan import Declined, Plan, Splice

FRAMEWORK_ADVICE = {
    ("litellm", "system"): "Keep the leading system message constant; put what changes in the new user message.",
    ("litellm", "thinking"): "Store the reply's `thinking_blocks` along with its `content` and `tool_calls`.",
    ("langchain", "system"): "Keep the first `SystemMessage` constant; put what changes in the new `HumanMessage`.",
    ("langchain", "history"): "Only append to the list; pass `context_management` to `ChatAnthropic` to bound it.",
    ("langchain", "tools"): "Call `bind_tools` once, with every tool that the conversation may need.",
    ("langchain", "thinking"): "Store the `AIMessage` that `invoke` returned.",
    ("pydantic-ai", "system"): "Keep `instructions` constant; put what changes in the user prompt or in a tool.",
    ("pydantic-ai", "history"): "Pass the history whole, or drop each `ThinkingPart` of the messages that you keep.",
    ("converse", "system"): "Converse has no system role: keep `system` constant, and add a block to the user turn.",
    ("converse", "thinking"): 'Store `response["output"]["message"]` as it came.',
    ("agent-sdk", "system"): "Give every `query` of a session one `system_prompt`; put what changes in `prompt`.",
}


def describe(issue: Issue, plan: Plan | Declined | None, fingerprint: str, workspace: Workspace) -> Finding:
    problem, node = issue.problem, issue.node
    source = node.source
    end = source.line_end(node.start) if node.kind in ("def", "module", "handler") else node.end
    lines = source.text[source.line_start(node.start) : source.line_end(end)].replace("\r\n", "\n").split("\n")
    api = problem.request.api if problem.request else ""
    return Finding(
        issue.rule,
        problem.severity,
        problem.message,
        workspace.shown(source.path),
        *source.position(node.start),
        *source.position(end),
        related=_related(issue, workspace),
        fix=_fix(plan, workspace) if isinstance(plan, Plan) else None,
        fingerprint=fingerprint,
        advice=FRAMEWORK_ADVICE.get((api, issue.rule.partition("-")[0]), RULES[issue.rule].advice),
        declined=str(plan) if isinstance(plan, Declined) else "",
        code="\n".join(lines),
        cell=source.cell(node.start),
    )


def _related(issue: Issue, workspace: Workspace) -> tuple[Related, ...]:
    requests = sorted({one.request.node for _, one in issue.cases if one.request}, key=lambda node: node.order)
    places: list[tuple[Node, str]] = [(node, "sent here") for node in requests]
    if issue.problem.edit and issue.problem.edit.thinking:
        places.append((issue.problem.edit.thinking, "thinking is stored here"))
    found = (
        Related(
            workspace.shown(node.source.path), node.source.position(node.start)[0], text, node.source.cell(node.start)
        )
        for node, text in [*places, *issue.problem.related]
    )
    return tuple(dict.fromkeys(found))


def _fix(plan: Plan, workspace: Workspace) -> Fix:
    def edit(splice: Splice) -> TextEdit:
        source = splice.source
        span = (*source.position(splice.start), *source.position(splice.end))
        return TextEdit(workspace.shown(source.path), *span, splice.text, source.cell(splice.start))

    before = {splice.source.path: splice.source.encode(splice.source.text) for splice in plan.splices}
    diff = patch(before, plan.apply(), workspace.top).decode(errors="replace")
    return Fix("unsafe" if plan.changes else "safe", plan.title, tuple(map(edit, plan.splices)), plan.changes, diff)
