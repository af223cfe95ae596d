"""Which code runs between two requests on one history, and which runs before the first."""

import ast
from collections.abc import Collection
from enum import IntEnum
from functools import cache, cached_property

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.conditions import Condition, conditions
from prefixlint.analyzer.frontend.facts.symbols import Outside
from prefixlint.analyzer.frontend.facts.tree import Def, Function, Loop, parent, scope_of
from prefixlint.analyzer.frontend.facts.types import Field
from prefixlint.analyzer.frontend.facts.variables import reaching, value_given, values_of, variable_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.libraries.catalog.schedulers import SCHEDULERS
from prefixlint.analyzer.locator.flow import ADDING, MERGING, REMOVING, Value
from prefixlint.analyzer.locator.histories import History, State
from prefixlint.analyzer.locator.lineage import Lineage
from prefixlint.analyzer.locator.messages import role_of
from prefixlint.analyzer.locator.starts import always_runs, goes_with, resets

CALL_DEPTH = 4
MOST_CALLERS = 12
LONGEST_SETTER = 12
"""In statements."""
PLAIN_DECORATORS = frozenset({"setter", "staticmethod", "classmethod", "override", "abstractmethod", "property"})


class Timing(IntEnum):
    SETUP = 0
    """Only before an object's first request, or as its history is emptied, or never."""
    EVENT = 1
    """When something outside calls, as a command or a route does."""
    TURN = 2
    """In the loop or the function that sends."""


class Turns:
    def __init__(self, history: History) -> None:
        self.history, self.calls, self.lifetimes = history, history.calls, history.lifetimes
        self.lineage = Lineage(history)
        self.outlives = cache(self._outlives)
        self.lasting_loops = cache(self._lasting_loops)
        self.timing = cache(self._timing)
        self.leads_to_send = cache(self._leads_to_send)
        self.grows = cache(self._grows)
        self.is_in_turn = cache(self._is_in_turn)
        self.is_on_the_way = cache(self._is_on_the_way)
        self.brings_history = cache(self._brings_history)
        self.later_sites = cache(self._later_sites)
        self._run_by = cache(self._functions_run_by)

    def send_in(self, scope: ast.AST) -> ast.AST | None:
        return self._first_sends.get(scope)

    @cached_property
    def _first_sends(self) -> dict[ast.AST, ast.AST]:
        return {scope_of(one): one for one in reversed(self.history.sends)}

    def runs_again(self, node: ast.AST, call: ast.AST) -> bool:
        """Whether code is run anew for a later `call` on the same history. Both are in one function."""
        return self.outlives(call) or any(loop in self.lasting_loops(call) for loop in tree.loops_around(node))

    def _outlives(self, call: ast.AST) -> bool:
        scope = scope_of(call)
        if isinstance(scope, ast.Module) or any(always_runs(reset) for reset in self._resets.get(scope, ())):
            return False
        if any(self._makes_holder(made) for made in tree.module_of(scope).calls.get(scope, ()) if always_runs(made)):
            return False
        if call in self.history.sends:
            return any(map(self.lifetimes.outlives, self.history.sends[call]))
        return not self._made_receiver(call) or self.brings_history(call)

    def _makes_holder(self, call: ast.Call) -> bool:
        """Whether it makes the only kind of object that keeps the history, and gives it no earlier messages."""
        owners = {one.node.owner if isinstance(one.node, Field) else None for one in self.history.holders}
        is_made = len(owners) == 1 and any(one in owners for one, _ in self.calls.callees(call))
        return is_made and not self.history.loads and not self.brings_history(call) and not tree.loops_around(call)

    def _lasting_loops(self, call: ast.AST) -> list[Loop]:
        """Those around a call that do not start a new history each time round."""
        values = (
            one.node for value in self.history.sends.get(call, ()) for one in self.history.flow.local_closure(value)
        )
        made = [one for one in values if isinstance(one, ast.AST) and one in self.history.lists]
        made = [one for one in made if isinstance(one, ast.arg | ast.Attribute) or tree.is_stored(one)] or (
            [] if call in self.history.sends else self._made_receiver(call)
        )
        resets = [one for one in self._resets.get(scope_of(call), ()) if not any(tree.tests_around(one))]
        loops = (one for one in tree.loops_around(call) if not any(tree.contains(one, reset) for reset in resets))
        return [
            loop
            for loop in loops
            if not made or any(isinstance(one, ast.Attribute) or not tree.contains(loop, one) for one in made)
        ]

    def _made_receiver(self, node: ast.AST) -> list[ast.AST]:
        """Where this function makes the object whose method is called or whose field is set."""
        root = node.func if isinstance(node, ast.Call) else node
        while isinstance(root, ast.Attribute | ast.Subscript):
            root = root.value
        values = (
            values_of(root) if isinstance(root, ast.Name | ast.Call) and root is not getattr(node, "func", None) else []
        )
        return [one for one in values if isinstance(one, ast.Call) and self._constructs(one)]

    def _constructs(self, call: ast.Call, depth: int = 2) -> bool:
        if tree.last_name(call) in ("copy", "deepcopy", "model_copy", "replace"):
            return True
        for callee, _ in self.calls.callees(call):
            exits = tree.module_of(callee).exits.get(callee, ()) if depth else ()
            results = [value for one in exits if one.value for value in values_of(one.value)]
            if isinstance(callee, ast.ClassDef) or (
                results and all(isinstance(one, ast.Call) and self._constructs(one, depth - 1) for one in results)
            ):
                return True
        return False

    def _brings_history(self, call: ast.AST) -> bool:
        """Whether it is given messages that were sent before its function was called."""
        given = (
            (one for one in tree.arguments_of(call) if one in self.history.lists) if isinstance(call, ast.Call) else ()
        )
        return any(self.lifetimes.outlives(Value(one)) for one in given)

    def on_history(self, function: ast.AST, calls: list[ast.Call]) -> list[ast.Call]:
        """Of the calls of a function that is given messages, those that give it this history."""
        history = self.history
        is_given = isinstance(function, Function) and any(one in history.given for one in tree.parameters(function))
        own = [one for one in calls if one in history.sends or one in history.given]
        is_sender = is_given and self.send_in(function) is not None and tree.name_of(function) != "__init__"
        return own or ([one for one in calls if tree.loops_around(one)] if is_sender else calls)

    @cached_property
    def _resets(self) -> dict[ast.AST, list[ast.AST]]:
        return resets(self.history)

    def _later_sites(self, write: ast.AST) -> list[ast.AST]:
        """The code that sets off a write to a field while a history lives: itself, or the calls of its setter."""
        function = scope_of(write)
        if not self.timing(write) or tree.is_lazy(write):
            return []
        if not isinstance(function, Def):
            return [write] if isinstance(function, ast.Module) else []
        calls = [one for one in self._invocations(function) if self.timing(one) and not tree.is_lazy(one)]
        is_short = sum(isinstance(node, ast.stmt) for node in tree.walk(function)) <= LONGEST_SETTER
        is_setter = is_short and tree.class_of(function) is not None and self.send_in(function) is None
        return calls if is_setter and calls else [write]

    def _invocations(self, function: Def) -> list[ast.AST]:
        if "setter" not in tree.decorators(function):
            return [one.call for one in self.calls.callers(function)]
        modules = self.history.flow.symbols.naming(function.name, rb"\.")
        stores = (one for module in modules for one in module.attributes.get(function.name, ()) if tree.is_stored(one))
        return [one for one in stores if self.history.flow.typing.may_be(one.value, tree.class_of(function))]

    def _timing(self, node: ast.AST, depth: int = CALL_DEPTH + 2) -> Timing:
        function = scope_of(node)
        if any(goes_with(reset, node) for reset in self._resets.get(function, ())):
            return Timing.SETUP
        made = self._made_receiver(_target_of(node)) if node not in self.history.sends else []
        if any(
            self.is_in_turn(loop) and not any(tree.contains(loop, one) for one in made)
            for loop in tree.loops_around(node)
        ):
            return Timing.TURN
        if not isinstance(function, Def):
            return Timing.EVENT if isinstance(function, ast.Lambda) else Timing.SETUP
        if function.name in tree.CONSTRUCTORS or made:
            return Timing.SETUP
        if (send := self.send_in(function)) and self.outlives(send):
            return Timing.TURN
        callers = self._invocations(function)
        is_handler = self._is_handler(function, len(callers)) and not self._is_only_public(function, callers)
        own = Timing.EVENT if is_handler or (callers and not depth) else Timing.SETUP
        return max([own, *(self.timing(one, depth - 1) for one in callers[:MOST_CALLERS] if depth)])

    def _is_only_public(self, function: Def, callers: list[ast.AST]) -> bool:
        """A library's own method, which nothing here calls or registers. It is taken to be for the start."""
        cls, symbols = scope_of(function), self.history.flow.symbols
        if callers or self.calls.uses(function) or not isinstance(cls, ast.ClassDef) or self.leads_to_send(function):
            return False
        bases = (one for base in symbols.ancestry(cls) for one in symbols.bases(base) if isinstance(one, Outside))
        is_hook = any(not one.name.startswith(("abc", "typing", "pydantic")) for one in bases)
        return not is_hook and tree.decorators(function) <= PLAIN_DECORATORS

    def _is_handler(self, function: Def, calls: int) -> bool:
        """Whether it is called by code that is not seen: it is registered, held as a value, or overrides."""
        marks = tree.decorators(function) - PLAIN_DECORATORS
        if (
            any("valid" in mark for mark in marks)
            or function.name.startswith("__")
            or "setter" in tree.decorators(function)
        ):
            return False
        cls = scope_of(function)
        uses = self.calls.uses(function)
        is_held = any(not tree.call_of(use) and tree.last_name(tree.call_with(use)) not in SCHEDULERS for use in uses)
        return is_held or (
            not calls and (bool(marks) or self.leads_to_send(function) or bool(getattr(cls, "bases", ())))
        )

    def _is_switched_off(self, condition: Condition) -> bool:
        test = condition.test
        is_global = isinstance(test, ast.Name) and isinstance(variable_of(test).scope, ast.Module)
        values = self.history.flow.constants(test) if is_global else [test]
        return len(values) == 1 and isinstance(values[0], ast.Constant) and bool(values[0].value) != condition.holds

    def is_reached(self, node: ast.AST) -> bool:
        """Whether anything calls its function, and no constant switches it off."""
        function, cls = scope_of(node), tree.class_of(node)
        if cls and self._is_never_made(cls):
            return False
        if any(map(self._is_switched_off, conditions(node))):
            return False
        if not isinstance(function, Def) or function.name.startswith("__") or function.decorator_list:
            return True
        named = self.history.flow.symbols.naming(function.name)
        is_named = any(index.get(function.name) for one in named for index in (one.attributes, one.names, one.strings))
        return is_named or self._is_handler(function, 0)

    def _is_never_made(self, cls: ast.ClassDef) -> bool:
        """Whether each of its mentions is switched off. One with no mention may be a library's, for its users."""
        uses = self.calls.uses(cls)
        return bool(uses) and all(any(map(self._is_switched_off, conditions(use))) for use in uses)

    def runs_within(self, node: ast.AST, loops: Collection[ast.AST]) -> bool:
        """Whether it is in one of these loops, or in a function that they run, such as a tool."""
        scope = scope_of(node)
        return any(tree.contains(loop, node) or scope in self._run_by(loop) for loop in loops)

    def _functions_run_by(self, loop: ast.AST) -> set[ast.AST]:
        return self.calls.run_by(tree.within(loop, ast.Call), CALL_DEPTH)

    def is_turn(self, call: ast.AST, depth: int = 2) -> bool:
        """Whether it is the call that a loop makes again and again."""
        if not self.tool_loops.isdisjoint(tree.loops_around(call)) and not _ends_loop(call):
            return True
        function = scope_of(call)
        callers = self.calls.callers(function) if depth and isinstance(function, Def) else []
        return any(self.is_turn(caller.call, depth - 1) for caller in callers if not _is_conditional(caller.call))

    def _is_in_turn(self, loop: Loop) -> bool:
        return any(map(self.is_sending, tree.within(loop, ast.Call)))

    def _is_on_the_way(self, site: ast.AST, depth: int = 2) -> bool:
        """Whether it runs as a matter of course before a request is made."""
        function = scope_of(site)
        branches = (one for one in map(parent, tree.tests_around(site)) if isinstance(one, ast.If))
        if any(tree.loops_around(one) or isinstance(one.body[-1], ast.Return) for one in branches):
            return False
        later = (one for one in tree.module_of(site).calls.get(function, ()) if tree.start(one) > tree.start(site))
        if any(map(self.is_sending, later)):
            return True
        callers = self._invocations(function) if depth and isinstance(function, Def) else []
        return any(
            not any(tree.tests_around(one)) and self.is_on_the_way(one, depth - 1) for one in callers[:MOST_CALLERS]
        )

    def is_aside(self, node: ast.AST) -> bool:
        """Whether it runs while a history lives, and not as a matter of course before each request."""
        return bool(self.timing(node)) and not self._precedes_send(node)

    def _precedes_send(self, node: ast.AST, depth: int = CALL_DEPTH) -> bool:
        function = scope_of(node)
        if any(map(self.is_sending, _calls_after(node))) or any(
            not one.is_stored for one in self._returned_states(function)
        ):
            return True
        is_after_send = any(map(self.is_sending, tree.module_of(node).calls.get(function, ())))
        callers = self._invocations(function) if depth and isinstance(function, Def) and not is_after_send else []
        return any(self._precedes_send(one, depth - 1) for one in callers[:MOST_CALLERS])

    def _returned_states(self, function: ast.AST) -> list[State]:
        return [state for one in tree.results_of(function) for state in self.history.lists.get(one, ())]

    def is_sending(self, call: ast.Call) -> bool:
        return call in self.history.sends or any(self.leads_to_send(one) for one, _ in self.calls.callees(call))

    @cached_property
    def tool_loops(self) -> set[ast.AST]:
        """The loops that send one history again and again."""
        loops = {loop for call in self.history.sends for loop in self.lasting_loops(call)}
        return {one for one in loops if not is_retry(one)}

    @cached_property
    def inputs(self) -> set[ast.AST]:
        """The parameters that the text of a new user message is handed down by, and where a chat loop reads it."""
        flow = self.history.flow
        texts = (tree.entry(one, "content") for one in self.history.messages if role_of(one) == "user")
        queue = [name for text in texts if text and isinstance(name := _unstripped(text), ast.Name)]
        found: set[ast.AST] = set()
        for given in (given for name in queue for given in reaching(name) if given not in found):
            found.add(given)
            sources = [value.node for _, value in flow.arguments(Value(given))] + [value_given(given)]
            queue += [name for source in sources if isinstance(name := _unstripped(source), ast.Name)]
        return {given for given in found if isinstance(given, ast.arg) or self._is_read_in_loop(given)}

    def _is_read_in_loop(self, target: ast.AST) -> bool:
        return tree.last_name(_unstripped(value_given(target))) in ("input", "stdin") and any(
            map(self.is_in_turn, tree.loops_around(target))
        )

    def is_asked_again(self, given: ast.AST) -> bool:
        """Whether the function with this parameter gets further messages for the same history."""
        send = self.send_in(scope_of(given))
        if given in self.inputs and not isinstance(given, ast.arg):
            return send is not None and any(tree.contains(loop, given) for loop in self.lasting_loops(send))
        return self.outlives(send) if send else self.leads_to_send(scope_of(given)) and bool(self.history.holders)

    def _leads_to_send(self, function: ast.AST) -> bool:
        return function in self._senders

    @cached_property
    def _senders(self) -> set[ast.AST]:
        """The functions that send the history, and their callers."""
        found = level = {scope_of(one) for one in self.history.sends}
        tops = {
            one
            for one in found
            if isinstance(one, Function) and not any(call in self.history.sends for call, _ in self.calls.callers(one))
        }
        level = set(tops)
        for _ in range(CALL_DEPTH):
            level = {
                scope_of(one.call)
                for function in level
                if isinstance(function, Function)
                for one in self.calls.callers(function)
            } - found
            found = found | level
        return found

    def _grows(self, function: ast.AST, depth: int = 2) -> bool:
        """Whether it adds to a history that is kept."""
        for call in tree.module_of(function).calls.get(function, ()):
            states = (
                one
                for given in call.args
                for one in (*self.history.messages.get(given, ()), *self.history.lists.get(given, ()))
            )
            if tree.last_name(call) in ADDING and any(one.is_stored for one in states):
                return True
            if (
                depth
                and call not in self.history.sends
                and any(self.grows(one, depth - 1) for one, _ in self.calls.callees(call))
            ):
                return True
        return False


def is_retry(loop: ast.AST) -> bool:
    """One that handles errors, or tries a few alternatives until one works, and adds no message."""
    options = values_of(loop.iter) if isinstance(loop, tree.For) else []
    is_trying = any(isinstance(option, ast.List | ast.Tuple) for option in options) and any(
        tree.within(loop, ast.Break)
    )
    adds_nothing = words_in(loop).isdisjoint(("append", "extend", "tool_use", "tool_calls"))
    return _ends_on_success(loop) or ((is_trying or any(tree.within(loop, ast.ExceptHandler))) and adds_nothing)


def _ends_on_success(loop: ast.AST) -> bool:
    """Whether only an exception makes it go round again."""
    match getattr(loop, "body", None):
        case [ast.Try(body=[*steps, ast.Return() | ast.Break()])]:
            return not any(any(tree.within(step, ast.Continue)) for step in steps)
    return False


def _calls_after(node: ast.AST) -> list[ast.Call]:
    """In its function, and not beyond a jump that ends its branch."""
    statement = tree.statement_of(node)
    jumps = [last for last in tree.block_of(statement)[-1:] if isinstance(last, ast.Continue | ast.Return)]
    later = (call for call in tree.module_of(node).calls.get(scope_of(node), ()) if tree.start(call) > tree.start(node))
    return [call for call in later if all(tree.start(tree.statement_of(call)) <= tree.start(jump) for jump in jumps)]


def _ends_loop(call: ast.AST) -> bool:
    statement = tree.statement_of(call)
    return isinstance(parent(statement), ast.If) and isinstance(tree.block_of(statement)[-1], ast.Break | ast.Return)


def _is_conditional(call: ast.AST) -> bool:
    return any(isinstance(parent(test), ast.If) for test in tree.tests_around(call))


def _unstripped(text: object) -> ast.AST | None:
    if isinstance(text, ast.Call) and tree.last_name(text) == "strip":
        return tree.receiver_of(text)
    return text if isinstance(text, ast.AST) else None


def _target_of(node: ast.AST) -> ast.AST:
    """For what is added to a field, the call that adds it."""
    holder = parent(node)
    is_added = isinstance(holder, ast.Call) and tree.last_name(holder) in ADDING | MERGING | REMOVING
    return holder if is_added and holder else node
