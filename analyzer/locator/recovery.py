"""Recognises code that answers the mismatch 400 by giving up the thinking and trying again."""

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node

MISMATCH = "different conversation"


def wrapper_of(call: Node) -> Node | None:
    """The function, if this is `recovering(send)`, which gives back `send` with that recovery around it."""
    if call.kind != "call" or len(call.kids) != 2 or call.callee.kind != "name" or MISMATCH not in call.source.text:
        return None
    functions = (one for one in call.root.kids if one.kind == "def" and one.text == call.callee.text)
    return next((one for one in functions if _only_recovers(one)), None)


def _only_recovers(function: Node) -> bool:
    """It passes its keywords on, and does nothing to them outside the handler."""
    handlers = [one for one in function.walk() if one.kind == "handler"]
    if len(function.params.kids) != 1 or len(handlers) != 1 or not _cures(handlers[0]):
        return False
    spreads = [one.value.code for one in function.walk() if one.kind == "stars"]
    uses = (one for one in function.walk() if one.kind == "name" and one.text in spreads)
    return bool(spreads) and all(handlers[0].contains(one) or (one.parent or one).kind == "stars" for one in uses)


def _cures(handler: Node) -> bool:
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
    return {node.text for part in (code, *functions) for node in part.walk() if node.kind == "str"}


def _functions_named(name: str, module: Node) -> list[ir.FunctionDef]:
    return [node for node in module.spelling(name) if isinstance(node, ir.FunctionDef)]


def _called(code: Node) -> set[str]:
    return {node.callee.text for node in code.walk() if node.kind == "call"}


def _sends_again(handler: Node) -> bool:
    """It repeats a call that failed, calls its own function, or goes round a loop."""
    attempt, function = handler.parent or handler, handler.inside("def")
    tried = {node.callee.text for node in attempt.first.walk() if node.kind == "call" and node.arguments}
    tried |= {function.text} if function else set()
    repeats = any(node.kind == "call" and node.callee.text in tried for node in handler.walk())
    around = handler.inside("for", "while", "def")
    goes_on = handler.body.last.kind not in ("raise", "return", "break")
    loops = bool(around and around.kind != "def") and (goes_on or any(n.kind == "continue" for n in handler.walk()))
    return repeats or loops


def is_recovered(*calls: Node) -> bool:
    """Whether a request that goes through these calls is tried again after the 400, without its thinking."""
    if any(wrapper_of(kid) for call in calls if call.kind == "call" for kid in call.kids[:2]):
        return True
    blocks = (one for call in calls for one in call.ancestors() if one.kind == "block")
    guards = (one.parent for one in blocks if one.parent and one.parent.kind == "try" and one.parent.first is one)
    return any(kid.kind == "handler" and _cures(kid) for one in guards for kid in one.kids)
