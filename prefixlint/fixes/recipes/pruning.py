"""Takes out code whose only job is to shrink a history, once the server does that instead."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.plan import Declined
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job

POPS = frozenset({"pop", "popleft"})
HARMLESS = syntax.PURE_CALLS | POPS | {"print", "debug", "info", "warning", "items", "values", "startswith"}


def only_prunes(code: Node) -> bool:
    """It may keep its own books and log, but not add to a history, keep a count, wait or call out."""
    nodes = list(code.walk())
    own = {
        one.target.text
        for one in nodes
        if isinstance(one, (ir.Assign, ir.AnnAssign)) and isinstance(one.value, ir.List)
    }
    inner = {one.text for one in nodes if isinstance(one, ir.FunctionDef)}
    calls = [one for one in nodes if isinstance(one, ir.Call)]
    popped = {
        syntax.receiver(one).code for one in calls if isinstance(one.callee, ir.Attribute) and one.callee.text in POPS
    }

    def is_harmless(call: ir.Call) -> bool:
        callee = call.callee
        is_own = callee.text == "append" and syntax.receiver(call).text in own
        return callee.text in HARMLESS | inner or is_own or _only_measures(callee)

    return len(popped - own) <= 1 and all(map(is_harmless, calls)) and not any(map(_has_other_effect, nodes))


def _only_measures(callee: Node) -> bool:
    """A function of this file that is one `return` of a value, such as an estimate of tokens."""
    functions = (
        [one for one in callee.root.spelling(callee.text) if isinstance(one, ir.FunctionDef)] if callee.text else []
    )
    steps = [step for one in functions for step in syntax.statements_of(one)]
    return bool(steps) and all(isinstance(one, ir.Return) and syntax.is_pure(one) for one in steps)


def _has_other_effect(node: Node) -> bool:
    if isinstance(node, ir.Dict):
        return bool((role := syntax.entry(node, "role")) and isinstance(role, ir.Str) and role.text != "tool")
    if isinstance(node, (ir.Assign, ir.AugAssign)) and _outlives_call(target := node.target):
        return isinstance(node, ir.AugAssign) or not any(one.code == target.code for one in node.value.walk())
    return isinstance(node, (ir.Await, ir.Yield))


def _outlives_call(target: Node) -> bool:
    declared = (one for one in syntax.function_of(target).walk() if isinstance(one, ir.Global))
    is_field = isinstance(target, ir.Attribute) and target.text not in ("content", "text")
    return is_field or any(target.text in syntax.names(one) for one in declared)


def pruner_of(node: Node, may_rewrite: bool = False) -> Node | None:
    """The outermost function around an edit that does nothing else."""
    functions = [one for one in node.ancestors() if isinstance(one, ir.FunctionDef)]
    return next((one for one in reversed(functions) if only_prunes(one) and (may_rewrite or _only_cuts(one))), None)


def _only_cuts(function: Node) -> bool:
    """It builds, changes and picks no message."""
    nodes = list(function.walk())
    targets = (one.target for one in nodes if isinstance(one, (ir.Assign, ir.AugAssign)))
    writes_field = any(isinstance(one, ir.Subscript) and isinstance(one.key, ir.Str) for one in targets)
    loops = (one for one in nodes if isinstance(one, ir.Comprehension) and not _gives_places(one))
    picks = any(not (isinstance(one.parent, ir.Call)) for one in loops)
    return not writes_field and not picks and not any(isinstance(one, ir.Dict) for one in nodes)


def _gives_places(loop: ir.Comprehension) -> bool:
    """`[at for at, message in enumerate(history) if ...]`"""
    target, iterable = loop.clauses[0].target, loop.clauses[0].iterable
    is_counted = isinstance(iterable, ir.Call) and iterable.callee.text == "enumerate" and isinstance(target, ir.Tuple)
    return is_counted and loop.element.code == target.first.code


def remove_calls(job: Job, function: Node) -> bool:
    """A call for its effect goes; one for its result becomes the history that it was given.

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
    ours = {one.source.path for request in job.requests for one in (request.node, *request.stack)}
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
    """The outermost test or loop around the edit that does nothing else."""
    statement = node.statement
    need(only_prunes(statement), f"{where(statement)} does more than shrink the history")
    chosen = statement
    for owner in statement.ancestors():
        if isinstance(owner, ir.Block):
            continue
        others = [one for one in owner.walk() if isinstance(one.parent, ir.Block) and one is not statement]
        if (
            not isinstance(owner, (ir.If, ir.For, ir.While))
            or not only_prunes(owner)
            or not all(_is_scaffolding(one, owner) for one in others)
        ):
            break
        chosen = owner
    loop = chosen.inside(ir.While)
    need(not loop or job.holds_request(loop), f"{where(statement)} is what ends its loop")
    beside = (syntax.method_call(one, *POPS) for one in (statement.parent or statement).kids)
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
