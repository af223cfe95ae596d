"""Takes out code whose only job is to shrink a history, once the server does that instead."""

import re

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.plan import Declined
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job

POPS = frozenset({"pop", "popleft"})
HARMLESS = syntax.PURE_CALLS | POPS | {"print", "debug", "info", "warning", "items", "values", "startswith"}


def only_prunes(code: Node) -> bool:
    """Whether the code only shrinks a history.

    It may log and keep local state, but not add messages, update an outside counter, await or make other calls.
    """
    nodes = list(code.walk())
    own = {
        node.target.text
        for node in nodes
        if isinstance(node, (ir.Assign, ir.AnnAssign)) and isinstance(node.value, ir.List)
    }
    inner = {node.text for node in nodes if isinstance(node, ir.FunctionDef)}
    calls = [node for node in nodes if isinstance(node, ir.Call)]
    popped = {
        syntax.receiver(call).code
        for call in calls
        if isinstance(call.callee, ir.Attribute) and call.callee.text in POPS
    }

    def is_harmless(call: ir.Call) -> bool:
        callee = call.callee
        is_own = callee.text == "append" and syntax.receiver(call).text in own
        return callee.text in HARMLESS | inner or is_own or _only_measures(callee.root, callee.text)

    return len(popped - own) <= 1 and all(map(is_harmless, calls)) and not any(map(_has_other_effect, nodes))


def _only_measures(module: Node, name: str) -> bool:
    """Whether the module has a function of this name that only returns a pure value, such as a token estimate."""
    is_defined = name and re.search(rf"def[\s\\]+{re.escape(name)}\b", module.source.text)  # Spares most walks.
    functions = [node for node in module.spelling(name) if isinstance(node, ir.FunctionDef)] if is_defined else []
    steps = [step for function in functions for step in syntax.statements_of(function)]
    return bool(steps) and all(isinstance(step, ir.Return) and syntax.is_pure(step) for step in steps)


def _has_other_effect(node: Node) -> bool:
    if isinstance(node, ir.Dict):
        return bool((role := syntax.entry(node, "role")) and isinstance(role, ir.Str) and role.text != "tool")
    if isinstance(node, (ir.Assign, ir.AugAssign)) and _outlives_call(target := node.target):
        return isinstance(node, ir.AugAssign) or not any(inner.code == target.code for inner in node.value.walk())
    return isinstance(node, (ir.Await, ir.Yield))


def _outlives_call(target: Node) -> bool:
    declared = (node for node in syntax.function_of(target).walk() if isinstance(node, ir.Global))
    is_field = isinstance(target, ir.Attribute) and target.text not in ("content", "text")
    return is_field or any(target.text in syntax.names(statement) for statement in declared)


def pruner_of(node: Node, may_rewrite: bool = False) -> Node | None:
    """The outermost function around an edit that does nothing but shrink the history."""
    functions = [outer for outer in node.ancestors() if isinstance(outer, ir.FunctionDef)]
    return next(
        (
            function
            for function in reversed(functions)
            if only_prunes(function) and (may_rewrite or _only_cuts(function))
        ),
        None,
    )


def _only_cuts(function: Node) -> bool:
    """Whether the function only cuts: it does not build, modify or filter messages."""
    nodes = list(function.walk())
    targets = (node.target for node in nodes if isinstance(node, (ir.Assign, ir.AugAssign)))
    writes_field = any(isinstance(target, ir.Subscript) and isinstance(target.key, ir.Str) for target in targets)
    loops = (node for node in nodes if isinstance(node, ir.Comprehension) and not _gives_places(node))
    picks = any(not (isinstance(loop.parent, ir.Call)) for loop in loops)
    return not writes_field and not picks and not any(isinstance(node, ir.Dict) for node in nodes)


def _gives_places(loop: ir.Comprehension) -> bool:
    """Whether the comprehension collects indexes, as in `[at for at, message in enumerate(history) if ...]`."""
    target, iterable = loop.clauses[0].target, loop.clauses[0].iterable
    is_counted = isinstance(iterable, ir.Call) and iterable.callee.text == "enumerate" and isinstance(target, ir.Tuple)
    return is_counted and loop.element.code == target.first.code


def remove_calls(job: Job, function: Node) -> bool:
    """Removes the calls of a pruning function. A call whose result is used becomes a copy of its history argument.

    Returns False, having changed nothing, if the function fetches the history that it returns.
    """
    calls = _calls(job, function)
    given = {use.node for use in job.uses("argument")}
    histories = {call: value for call in calls for value in syntax.arguments(call) if value in given}
    if not histories and any(
        call.parent is not call.statement or not isinstance(call.statement, ir.Expr) for call in calls
    ):
        return False
    for call in histories or calls:
        history, statement = histories.get(call), call.statement
        others = [value for value in syntax.arguments(call) if value is not history]
        need(all(map(syntax.is_pure, others)), f"the arguments of {where(call)} do more than set a size")
        is_rebinding = history and statement.first.code.removesuffix("[:]") == history.code
        if call.parent is statement and (
            isinstance(statement, ir.Expr) or (isinstance(statement, ir.Assign) and is_rebinding)
        ):
            job.editor.remove(statement)
        else:
            need(history and _returns_history(function), f"the result of {where(call)} is used")
            job.editor.replace(call, "list($history)", history=history.code if history else "")
    return True


def _calls(job: Job, function: Node) -> list[ir.Call]:
    project = job.editor.project
    ours = {call.source.path for request in job.requests for call in (request.node, *request.stack)}
    paths = {function.source.path} | (project.importers(function.source.path) & ours)
    calls = []
    for use in (use for tree in project.read_all(paths) for use in syntax.mentions(tree, function.text)):
        if not isinstance(use.parent, ir.Call) or use.parent.callee is not use:
            raise Declined(f"{where(use)} is passed around")
        calls.append(use.parent)
    need(calls, f"the calls of `{function.text}` are not in view")
    return calls


def _returns_history(function: Node) -> bool:
    results = (node.value for node in function.walk(into_scopes=False) if isinstance(node, ir.Return))
    return all(isinstance(result, (ir.Name, ir.Subscript, ir.BinOp, ir.List, ir.IfExp)) for result in results)


def remove_loop(job: Job, node: Node) -> None:
    """Removes the edit's statement, or the outermost `if` or loop around it that does nothing else."""
    statement = node.statement
    need(only_prunes(statement), f"{where(statement)} does more than shrink the history")
    chosen = statement
    for owner in statement.ancestors():
        if isinstance(owner, ir.Block):
            continue
        others = [inner for inner in owner.walk() if isinstance(inner.parent, ir.Block) and inner is not statement]
        if (
            not isinstance(owner, (ir.If, ir.For, ir.While))
            or not only_prunes(owner)
            or not all(_is_scaffolding(other, owner) for other in others)
        ):
            break
        chosen = owner
    loop = chosen.inside(ir.While)
    need(not loop or job.holds_request(loop), f"{where(statement)} is what ends its loop")
    beside = (syntax.method_call(sibling, *POPS) for sibling in (statement.parent or statement).kids)
    need(len({syntax.receiver(call).code for call in beside if call}) <= 1, f"another list is cut with {where(node)}")
    job.editor.remove(chosen)


def _is_scaffolding(statement: Node, owner: Node) -> bool:
    if isinstance(statement, (ir.Assign, ir.AugAssign)) and isinstance(statement.target, ir.Name):
        return all(owner.contains(use) for use in syntax.mentions(syntax.function_of(owner), statement.target.text))
    if isinstance(statement, (ir.Continue, ir.Break)):
        return bool((loop := statement.inside((ir.For, ir.While))) and owner.contains(loop))
    is_log = (
        isinstance(statement, ir.Expr)
        and isinstance(statement.value, ir.Call)
        and statement.value.callee.text in ("debug", "info", "pop", "popleft")
    )
    return isinstance(statement, (ir.If, ir.For, ir.While, ir.Pass)) or is_log
