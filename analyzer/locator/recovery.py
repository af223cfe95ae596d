"""Recognises code that handles the 400 for a mismatched prefix by dropping the thinking and retrying."""

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node

MISMATCH = "different conversation"


def wrapper_of(call: Node) -> Node | None:
    """The definition of `recovering`, if the call is `recovering(send)` and it wraps `send` in this recovery."""
    if (
        not isinstance(call, ir.Call)
        or len(call.kids) != 2
        or not isinstance(call.callee, ir.Name)
        or MISMATCH not in call.source.text
    ):
        return None
    functions = (node for node in call.root.kids if isinstance(node, ir.FunctionDef) and node.text == call.callee.text)
    return next((function for function in functions if _only_recovers(function)), None)


def _only_recovers(function: ir.FunctionDef) -> bool:
    """Whether the wrapper has one handler, which recovers, and otherwise passes its keywords on untouched."""
    handlers = [node for node in function.walk() if isinstance(node, ir.Handler)]
    if len(function.params.declared) != 1 or len(handlers) != 1 or not _recovers(handlers[0]):
        return False
    spreads = [node.value.code for node in function.walk() if isinstance(node, ir.DoubleStar)]
    uses = (node for node in function.walk() if isinstance(node, ir.Name) and node.text in spreads)
    return bool(spreads) and all(
        handlers[0].contains(use) or isinstance(use.parent or use, ir.DoubleStar) for use in uses
    )


def _recovers(handler: ir.Handler) -> bool:
    is_about_mismatch = any(MISMATCH in text for text in strings_in(handler))
    return is_about_mismatch and gives_up_thinking(handler) and _sends_again(handler)


def gives_up_thinking(handler: Node) -> bool:
    """Whether the handler or a function that it calls drops thinking. An imported function is judged by its name."""
    imported = (name for name in _called(handler) if not any(_functions_named(name, handler.root)))
    return not strings_in(handler).isdisjoint({"drop_block", "reasoningContent", "thinking_blocks", *THINKING}) or any(
        "thinking" in name for name in imported
    )


def strings_in(code: Node) -> set[str]:
    """The string literals in the code, and in the functions of the same file that it calls."""
    functions = [function for name in _called(code) for function in _functions_named(name, code.root)]
    return {node.text for part in (code, *functions) for node in part.walk() if isinstance(node, ir.Str)}


def _functions_named(name: str, module: Node) -> list[ir.FunctionDef]:
    return [node for node in module.spelling(name) if isinstance(node, ir.FunctionDef)]


def _called(code: Node) -> set[str]:
    return {node.callee.text for node in code.walk() if isinstance(node, ir.Call)}


def _sends_again(handler: ir.Handler) -> bool:
    """Whether the handler repeats the call that failed, calls its own function, or continues a loop."""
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
    blocks = (ancestor for call in calls for ancestor in call.ancestors() if isinstance(ancestor, ir.Block))
    guards = (block.parent for block in blocks if isinstance(block.parent, ir.Try) and block.parent.first is block)
    return any(isinstance(kid, ir.Handler) and _recovers(kid) for guard in guards for kid in guard.kids)
