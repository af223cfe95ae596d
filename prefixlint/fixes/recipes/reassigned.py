"""Freezes `system`, and appends a system message whenever the wanted instructions differ from those in force."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.origins import CHANGING, of_kind
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.plan import Plan
from prefixlint.fixes.edit.syntax import need
from prefixlint.fixes.job import Job
from prefixlint.fixes.recipes import carrying

HELPER = '''def $name(history, initial, wanted):
    """The system message, if any, that makes `wanted` the instructions in force."""
    lead = "These instructions replace the system prompt and all earlier changes to it.\\n\\n"
    said = [m["content"] for m in history if m["role"] == "system" and str(m["content"]).startswith(lead)]
    if (said[-1] if said else lead + initial) == lead + wanted:
        return []
    return [{"role": "system", "content": lead + wanted}]'''
NEUTRAL = "Follow the instructions in the latest system message."
"""The frozen `system` for a prompt with no constant start. The whole prompt then goes into system messages."""


def fix(job: Job) -> Plan:
    need(job.has_system_role, "the model takes no system messages; start a new history when the instructions change")
    need(job.heeds_system_messages, "this model may not let a system message overrule `system`; start a new history")
    for request in job.requests:
        need(request.system.is_text and request.system.given, "`system` is not a string in every request")
        outside = of_kind(request.system.origins, CHANGING - {"file"} | {"input"})
        need(not outside, "`system` holds text from outside the program, which must not become a system message")
    sites = carrying.sites(job, "system")
    initial = _initial(job, sites[0].value)
    for site in sites:
        need(site.call.root is sites[0].call.root, "the history is sent from several modules")
        helper, name = (
            job.editor.define("_instruction_change", HELPER, sites[0].call),
            job.editor.name("update", site.call),
        )
        parts = {"history": carrying.history_in_force(job, site), "initial": initial, "wanted": site.value.code}
        job.editor.before(
            site.statement, "$name = $helper($history, $initial, $wanted)", name=name, helper=helper, **parts
        )
        job.editor.replace(site.value, "$initial", initial=initial)
        carrying.carry(job, site, name, many=True)
    changes = "Each change of instructions is sent in full and stays in the history; the first prompt stays visible."
    return job.finish(
        "Freeze `system` and append a system message when the instructions change", changes, needs_new_model=True
    )


def _initial(job: Job, value: Node) -> str:
    """A module constant for the text that the conversation starts with, or that every variant starts with."""
    start = _start(value)
    if not start or (isinstance(start, ir.Str) and not start.text.strip()):
        return job.editor.define("INITIAL_SYSTEM", f'$name = "{NEUTRAL}"', value)
    if isinstance(start, ir.Name):
        return start.text
    first_use = min(value, start, key=lambda node: node.start)
    name = job.editor.define(
        "INITIAL_SYSTEM", "$name = $text", first_use, text=start.code if "\n" not in start.code else f"({start.code})"
    )
    if not value.contains(start):
        job.editor.replace(start, "$name", name=name)
    return name


def _start(node: Node, depth: int = 0) -> Node | None:
    if isinstance(node, ir.Str) or (isinstance(node, ir.Name) and _is_constant(node)):
        return node
    options: list[Node] = []
    if isinstance(node, (ir.BinOp, ir.IfExp, ir.FString, ir.FormattedValue)):
        options = [node.kids[-1 if isinstance(node, ir.IfExp) else 0]]
    elif isinstance(node, ir.Call):
        functions = [
            function
            for function in node.root.walk()
            if isinstance(function, ir.FunctionDef) and function.text == node.callee.text
        ]
        options = [
            inner.value for function in functions[:1] for inner in function.walk() if isinstance(inner, ir.Return)
        ][-1:]
    elif isinstance(node, ir.Subscript) and (table := syntax.definition(node.owner)) and isinstance(table, ir.Dict):
        options = [pair.last for pair in table.kids[:1]]
    elif syntax.is_path(node):
        scope = (node.inside(ir.ClassDef) if isinstance(node, ir.Attribute) else None) or syntax.function_of(node)
        found = syntax.assignments(scope, node.code) or syntax.assignments(node.root, node.code)
        if not found and isinstance(scope, ir.ClassDef) and node.first.text in ("self", "cls"):
            found = [
                assignment for assignment in syntax.assignments(scope, node.text) if assignment.parent is scope.body
            ]
        options = [assignment.value for assignment in found[:1]]
    is_fragment = isinstance(node, ir.FString) and isinstance(node.first, ir.Str)
    return _start(options[0], depth + 1) if options and depth <= 6 and not is_fragment else None


def _is_constant(name: Node) -> bool:
    is_rebound = any(isinstance(node, ir.Global) and name.text in syntax.names(node) for node in name.root.walk())
    given = syntax.assignments(name.root, name.text)
    is_set_once = len(given) <= 1 and not any(assignment.inside((ir.For, ir.While)) for assignment in given)
    return syntax.is_global(name.text, name) and is_set_once and not is_rebound
