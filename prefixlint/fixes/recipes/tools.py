"""Freezes `tools`, and switches tools on and off with system messages."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import per_site
from prefixlint.fixes.edit import arguments, helpers, syntax
from prefixlint.fixes.edit.plan import Declined, Plan
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job
from prefixlint.fixes.recipes import carrying
from prefixlint.fixes.recipes.carrying import Site

BY_NAME = '''def $name(history, wanted):
    """The system message, if any, that makes the tools on offer equal `wanted`."""
    offered = {tool["name"] for tool in $declared if not tool.get("defer_loading")}
    for message in history:
        if message["role"] == "system" and not isinstance(message["content"], str):
            for block in message["content"]:
                if block["type"] == "tool_addition":
                    offered.add(block["tool"]["name"])
                elif block["type"] == "tool_removal":
                    offered.discard(block["tool"]["name"])
    blocks = [
        {
            "type": "tool_removal" if name in offered else "tool_addition",
            "tool": {"type": "tool_reference", "name": name},
        }
        for name in sorted(offered ^ {tool["name"] for tool in wanted})
    ]
    return [{"role": "system", "content": blocks}] if blocks else []'''
INLINE = '''def $name(history, wanted):
    """The system message, if any, that makes the tools on offer equal `wanted`."""
    offered$start
    for message in history:
        if message["role"] == "system" and not isinstance(message["content"], str):
            for block in message["content"]:
                if block["type"] == "tool_addition":
                    offered[block["tool"]["definition"]["name"]] = block["tool"]["definition"]
                elif block["type"] == "tool_removal":
                    offered.pop(block["tool"]["name"], None)
    gone = sorted(offered.keys() - {tool["name"] for tool in wanted})
    blocks = [{"type": "tool_removal", "tool": {"type": "tool_reference", "name": name}} for name in gone]
    for tool in wanted:
        if offered.get(tool["name"]) != tool:
            blocks.append({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": dict(tool)}})
    return [{"role": "system", "content": blocks}] if blocks else []'''
COUNTED = "The tool definitions now count as input for a call that uses none."
NO_TOOLS = ("NOT_GIVEN", "omit", "None", "[]")


def fix(job: Job) -> Plan:
    if job.edit.kind == "tools-omitted":
        return _keep_tools(job)
    if plan := _switch_off(job):
        return plan
    need(
        not any(request.tools.has_toolset or "mcp_servers" in request.arguments for request in job.requests),
        "a toolset has no name; declare it once, and switch only the other tools, or an MCP one by its reference",
    )
    need(job.has_system_role, "the model takes no tool changes; send every tool from the first request on")
    need(
        not any("tool_choice" in request.arguments for request in job.requests),
        "`tool_choice` may name a tool that is switched off",
    )
    sites = carrying.sites(job, "tools")
    first = sites[0].call
    need(all(site.call.root is first.root for site in sites), "the history is sent from several modules")
    items, sources, is_complete = _declarations(job, first)
    need(
        is_complete or job.supports("tool_definition"),
        "the tools are known only at run time, and this platform takes no inline tools",
    )
    declared = job.editor.define("DECLARED_TOOLS", f"$name = [{items}]", first, after=sources) if items else "[]"
    empty = ": dict[str, Any] = {}" if helpers.is_typed(first) else " = {}"
    start = f' = {{tool["name"]: tool for tool in {declared}}}' if items else empty
    helper = job.editor.define(
        "_tool_changes", BY_NAME if is_complete else INLINE, first, declared=declared, start=start
    )
    for site in sites:
        _switch(job, site, helper, declared)
    arguments.add_beta(job.editor, job.requests, "tool_addition" if is_complete else "tool_definition")
    changes = "Relies on a beta; each change of tools stays in the history as a system message."
    return job.finish("Freeze `tools` and switch them with system messages", changes, needs_new_model=True)


def _switch_off(job: Job) -> Plan | None:
    """Fixes `tools=TOOLS if allowed else NOT_GIVEN` by always sending the tools and setting `tool_choice`."""
    sites = per_site(job.requests)
    value = arguments.argument(sites[0].node, "tools") if len(sites) == 1 else None
    if not isinstance(value, ir.IfExp) or "tool_choice" in sites[0].arguments:
        return None
    first, test, second = value.kids
    is_first = second.code.rpartition(".")[2] in NO_TOOLS
    tools = first if is_first else second
    if not syntax.is_path(tools) or not (is_first or first.code.rpartition(".")[2] in NO_TOOLS):
        return None
    if any(node.code == tools.code for node in test.walk()):
        return None  # The list itself is empty or `None` at times.
    job.editor.replace(value, "$tools", tools=tools.code)
    choice = '"auto" if $test else "none"' if is_first else '"none" if $test else "auto"'
    job.editor.add(sites[0].node, 'tool_choice={"type": ' + choice + "}", test=test.code)
    return job.finish("Always send the tools, and switch them off with `tool_choice`", COUNTED)


def _switch(job: Job, site: Site, helper: str, declared: str) -> None:
    name = job.editor.name("changes", site.call)
    is_list = all(
        request.tools.given and not request.tools.is_text and not request.tools.may_be_omitted
        for request in site.requests
    )
    wanted = site.value.code if is_list else f"{syntax.operand(site.value)} or []"
    history = carrying.history_in_force(job, site)
    job.editor.before(
        site.statement, "$name = $helper($history, $wanted)", name=name, helper=helper, history=history, wanted=wanted
    )
    job.editor.replace(site.value, "$declared", declared=declared)
    carrying.carry(job, site, name, many=True)


def _declarations(job: Job, at: Node) -> tuple[str, list[Node], bool]:
    """The items of the frozen list, the constants that they name, and whether those are all the tools."""
    seen = [dict(request.tools.definitions) for request in job.requests]
    groups: dict[ir.Assignment | None, bool] = {}
    for node in dict.fromkeys(node for definitions in seen for node in definitions):
        is_always = all(definitions.get(node) is False for definitions in seen)
        constant = _constant(node, at) if node else None
        groups[constant] = groups.get(constant, True) and is_always
    names = [
        entry.text
        for node in dict.fromkeys(n for definitions in seen for n in definitions)
        if node and (entry := syntax.entry(node, "name"))
    ]
    is_complete = None not in groups and len(set(names)) == len(names) and job.edit.kind != "tools-volatile"
    chosen = {node: always for node, always in groups.items() if node and (is_complete or always)}
    # A deferred tool cannot carry a cache marker, so that one is declared, and removed while it is not wanted.
    chosen = {node: always or "cache_control" in node.code for node, always in chosen.items()}
    if is_complete and not any(chosen.values()):
        chosen[next(iter(chosen))] = True  # The API wants one tool that is not deferred.
    items = ", ".join(_item(node, always) for node, always in chosen.items())
    return items, [node for node in chosen if node.source is at.source], is_complete


def _constant(definition: Node, at: Node) -> ir.Assignment | None:
    """The module-level assignment that holds a tool, alone or in a list that nothing changes."""
    statement = definition.statement
    if not isinstance(statement, ir.Assignment):
        return None
    value = statement.value
    is_held = value is definition or (
        isinstance(value, ir.List)
        and definition.parent is value
        and all(isinstance(kid, ir.Dict) for kid in value.kids)
    )
    name = statement.target
    if (
        not is_held
        or statement.parent is not statement.root
        or not isinstance(name, ir.Name)
        or not syntax.is_global(name.text, at)
    ):
        return None
    uses = (use for tree in {statement.root, at.root} for use in syntax.mentions(tree, name.text) if use is not name)
    is_changed = any(
        isinstance(use.parent, (ir.Attribute, ir.Subscript, ir.AugAssign, ir.Assign, ir.Global))
        and use.parent.text != "copy"
        and (isinstance(value, ir.List) or not isinstance(use.parent, ir.Assign))
        for use in uses
    )
    return None if is_changed else statement


def _item(statement: ir.Assignment, is_always: bool) -> str:
    name = statement.target.text
    if isinstance(statement.value, ir.List):
        return f"*{name}" if is_always else f'*({{**tool, "defer_loading": True}} for tool in {name})'
    return name if is_always else f'{{**{name}, "defer_loading": True}}'


def _keep_tools(job: Job) -> Plan:
    bare = job.node
    donors = (arguments.argument(request.node, "tools") for request in job.requests if request.tools.given)
    tools = next(filter(None, donors), None)
    if not tools or not syntax.is_path(tools) or not _is_visible(tools, bare):
        raise Declined(f"the tools of the other requests are not in reach at {where(bare)}")
    for request in (
        request for conversation in job.all_conversations for request in conversation.requests if request.node is bare
    ):
        need(
            request in job.requests and not {"tools", "tool_choice", "**"} & request.arguments,
            f"{where(bare)} is a wrapper",
        )
    job.editor.add(bare, "tools=$tools", tools=tools.code)
    job.editor.add(bare, 'tool_choice={"type": "none"}' if job.edit.request.api == "sdk" else 'tool_choice="none"')
    return job.finish("Send the same tools, with `tool_choice` none", COUNTED)


def _is_visible(tools: Node, at: Node) -> bool:
    name = [node for node in tools.walk() if isinstance(node, ir.Name)][0].text
    if name == "self":
        return tools.inside(ir.ClassDef) is at.inside(ir.ClassDef)
    function = syntax.function_of(at)
    earlier = (node for node in syntax.assignments(function, name) if node.end <= at.start)
    is_bound = any(node.parent and node.parent.contains(at) for node in earlier)
    is_given = isinstance(function, ir.FunctionDef) and any(param.text == name for param in function.params.declared)
    is_same_function = syntax.function_of(tools) is function and (is_bound or is_given)
    return is_same_function or (tools.root is at.root and syntax.is_global(name, tools) and syntax.is_global(name, at))
