"""Recognises code that answers the mismatch 400 by giving up the thinking and trying again."""

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node

MISMATCH = "different conversation"


def wrapper_of(call: Node) -> Node | None:
    """The function, if this is `recovering(send)`, which gives back `send` with that recovery around it."""
    if (
        not isinstance(call, ir.Call)
        or len(call.kids) != 2
        or not isinstance(call.callee, ir.Name)
        or MISMATCH not in call.source.text
    ):
        return None
    functions = (one for one in call.root.kids if isinstance(one, ir.FunctionDef) and one.text == call.callee.text)
    return next((one for one in functions if _only_recovers(one)), None)


def _only_recovers(function: ir.FunctionDef) -> bool:
    """It passes its keywords on, and does nothing to them outside the handler."""
    handlers = [one for one in function.walk() if isinstance(one, ir.Handler)]
    if len(function.params.each) != 1 or len(handlers) != 1 or not _cures(handlers[0]):
        return False
    spreads = [one.value.code for one in function.walk() if isinstance(one, ir.DoubleStar)]
    uses = (one for one in function.walk() if isinstance(one, ir.Name) and one.text in spreads)
    return bool(spreads) and all(
        handlers[0].contains(one) or isinstance(one.parent or one, ir.DoubleStar) for one in uses
    )


def _cures(handler: ir.Handler) -> bool:
    is_about_mismatch = any(MISMATCH in text for text in strings_in(handler))
    return is_about_mismatch and gives_up_thinking(handler) and _sends_again(handler)


def gives_up_thinking(handler: Node) -> bool:
    """In its own code, or in a function that it calls. One of another file is taken at its name."""
    imported = (name for name in _called(handler) if not any(_functions_named(name, handler.root)))
    return not strings_in(handler).isdisjoint({"drop_block", "reasoningContent", "thinking_blocks", *THINKING}) or any(
        "thinking" in name for name in imported
    )


def strings_in(code: Node) -> set[str]:
    """With those of the functions of its file that it calls."""
    functions = [function for name in _called(code) for function in _functions_named(name, code.root)]
    return {node.text for part in (code, *functions) for node in part.walk() if isinstance(node, ir.Str)}


def _functions_named(name: str, module: Node) -> list[ir.FunctionDef]:
    return [node for node in module.spelling(name) if isinstance(node, ir.FunctionDef)]


def _called(code: Node) -> set[str]:
    return {node.callee.text for node in code.walk() if isinstance(node, ir.Call)}


def _sends_again(handler: ir.Handler) -> bool:
    """It repeats a call that failed, calls its own function, or goes round a loop."""
    attempt, function = handler.parent or handler, handler.inside(ir.FunctionDef)
    tried = {node.callee.text for node in attempt.first.walk() if isinstance(node, ir.Call) and node.arguments}
    tried |= {function.text} if function else set()
    repeats = any(isinstance(node, ir.Call) and node.callee.text in tried for node in handler.walk())
    around = handler.inside((ir.For, ir.While, ir.FunctionDef))
    goes_on = not isinstance(handler.body.last, (ir.Raise, ir.Return, ir.Break))
    loops = bool(around and not isinstance(around, ir.FunctionDef)) and (
        goes_on or any(isinstance(n, ir.Continue) for n in handler.walk())
    )
    return repeats or loops


def is_recovered(*calls: Node) -> bool:
    """Whether a request that goes through these calls is tried again after the 400, without its thinking."""
    if any(wrapper_of(kid) for call in calls if isinstance(call, ir.Call) for kid in call.kids[:2]):
        return True
    blocks = (one for call in calls for one in call.ancestors() if isinstance(one, ir.Block))
    guards = (one.parent for one in blocks if isinstance(one.parent, ir.Try) and one.parent.first is one)
    return any(isinstance(kid, ir.Handler) and _cures(kid) for one in guards for kid in one.kids)
