"""Which code runs between two requests on one history, and which runs before the first."""

import ast
from collections.abc import Collection
from enum import IntEnum
from functools import cache, cached_property

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.conditions import Condition, conditions
from prefixlint.analyzer.frontend.facts.symbols import External
from prefixlint.analyzer.frontend.facts.tree import Def, Function, Loop, parent, scope_of
from prefixlint.analyzer.frontend.facts.types import Field
from prefixlint.analyzer.frontend.facts.variables import reaching, value_given, values_of, variable_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.libraries.catalog.schedulers import SCHEDULERS
from prefixlint.analyzer.locator.flow import ADDING, MERGING, REMOVING, Value
from prefixlint.analyzer.locator.histories import History, State
from prefixlint.analyzer.locator.lineage import Lineage
from prefixlint.analyzer.locator.messages import role_of
from prefixlint.analyzer.locator.starts import always_runs, is_in_same_block, resets

CALL_DEPTH = 4
MOST_CALLERS = 12
LONGEST_SETTER = 12
"""The most statements that a method may have and still count as a setter."""
PLAIN_DECORATORS = frozenset({"setter", "staticmethod", "classmethod", "override", "abstractmethod", "property"})


class Timing(IntEnum):
    SETUP = 0
    """Runs only before an object's first request, or as its history is emptied, or never."""
    EVENT = 1
    """Runs when external code calls it, as a command or a web route does."""
    TURN = 2
    """Runs in the loop or the function that sends the history."""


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
        return {scope_of(send): send for send in reversed(self.history.sends)}

    def runs_again(self, node: ast.AST, call: ast.AST) -> bool:
        """Whether `node` runs again for a later `call` on the same history. Both are in one function."""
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
        """Whether the call constructs the only class that holds the history, and passes it no earlier messages."""
        owners = {holder.node.owner if isinstance(holder.node, Field) else None for holder in self.history.holders}
        is_made = len(owners) == 1 and any(callee in owners for callee, _ in self.calls.callees(call))
        return is_made and not self.history.loads and not self.brings_history(call) and not tree.loops_around(call)

    def _lasting_loops(self, call: ast.AST) -> list[Loop]:
        """The loops around a call that do not start a new history on each iteration."""
        values = (
            source.node
            for value in self.history.sends.get(call, ())
            for source in self.history.flow.local_closure(value)
        )
        made = [node for node in values if isinstance(node, ast.AST) and node in self.history.lists]
        made = [node for node in made if isinstance(node, ast.arg | ast.Attribute) or tree.is_stored(node)] or (
            [] if call in self.history.sends else self._made_receiver(call)
        )
        resets = [reset for reset in self._resets.get(scope_of(call), ()) if not any(tree.tests_around(reset))]
        loops = (loop for loop in tree.loops_around(call) if not any(tree.contains(loop, reset) for reset in resets))
        return [
            loop
            for loop in loops
            if not made or any(isinstance(origin, ast.Attribute) or not tree.contains(loop, origin) for origin in made)
        ]

    def _made_receiver(self, node: ast.AST) -> list[ast.AST]:
        """The calls in the node's function that construct the object whose method it calls or whose field it sets."""
        root = node.func if isinstance(node, ast.Call) else node
        while isinstance(root, ast.Attribute | ast.Subscript):
            root = root.value
        values = (
            values_of(root) if isinstance(root, ast.Name | ast.Call) and root is not getattr(node, "func", None) else []
        )
        return [value for value in values if isinstance(value, ast.Call) and self._constructs(value)]

    def _constructs(self, call: ast.Call, depth: int = 2) -> bool:
        if tree.last_name(call) in ("copy", "deepcopy", "model_copy", "replace"):
            return True
        for callee, _ in self.calls.callees(call):
            exits = tree.module_of(callee).exits.get(callee, ()) if depth else ()
            results = [value for exit in exits if exit.value for value in values_of(exit.value)]
            if isinstance(callee, ast.ClassDef) or (
                results
                and all(isinstance(result, ast.Call) and self._constructs(result, depth - 1) for result in results)
            ):
                return True
        return False

    def _brings_history(self, call: ast.AST) -> bool:
        """Whether the call is passed messages that were sent before its enclosing function was called."""
        given = (
            (argument for argument in tree.arguments_of(call) if argument in self.history.lists)
            if isinstance(call, ast.Call)
            else ()
        )
        return any(self.lifetimes.outlives(Value(argument)) for argument in given)

    def calls_with_history(self, function: ast.AST, calls: list[ast.Call]) -> list[ast.Call]:
        """Narrows the calls of a function that takes messages to those that pass it this history."""
        history = self.history
        is_given = isinstance(function, Function) and any(
            parameter in history.given for parameter in tree.parameters(function)
        )
        own = [call for call in calls if call in history.sends or call in history.given]
        is_sender = is_given and self.send_in(function) is not None and tree.name_of(function) != "__init__"
        return own or ([call for call in calls if tree.loops_around(call)] if is_sender else calls)

    @cached_property
    def _resets(self) -> dict[ast.AST, list[ast.AST]]:
        return resets(self.history)

    def _later_sites(self, write: ast.AST) -> list[ast.AST]:
        """The code that triggers a write to a field while a history lives: the write, or the calls of its setter."""
        function = scope_of(write)
        if not self.timing(write) or tree.is_lazy(write):
            return []
        if not isinstance(function, Def):
            return [write] if isinstance(function, ast.Module) else []
        calls = [site for site in self._invocations(function) if self.timing(site) and not tree.is_lazy(site)]
        is_short = sum(isinstance(node, ast.stmt) for node in tree.walk(function)) <= LONGEST_SETTER
        is_setter = is_short and tree.class_of(function) is not None and self.send_in(function) is None
        return calls if is_setter and calls else [write]

    def _invocations(self, function: Def) -> list[ast.AST]:
        if "setter" not in tree.decorators(function):
            return [invocation.call for invocation in self.calls.callers(function)]
        modules = self.history.flow.symbols.naming(function.name, rb"\.")
        stores = (
            member
            for module in modules
            for member in module.attributes.get(function.name, ())
            if tree.is_stored(member)
        )
        return [store for store in stores if self.history.flow.typing.may_be(store.value, tree.class_of(function))]

    def _timing(self, node: ast.AST, depth: int = CALL_DEPTH + 2) -> Timing:
        function = scope_of(node)
        if any(is_in_same_block(reset, node) for reset in self._resets.get(function, ())):
            return Timing.SETUP
        made = self._made_receiver(_target_of(node)) if node not in self.history.sends else []
        if any(
            self.is_in_turn(loop) and not any(tree.contains(loop, origin) for origin in made)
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
        is_handler = self._is_handler(function, len(callers)) and not self._is_uncalled_public_method(function, callers)
        own = Timing.EVENT if is_handler or (callers and not depth) else Timing.SETUP
        return max([own, *(self.timing(caller, depth - 1) for caller in callers[:MOST_CALLERS] if depth)])

    def _is_uncalled_public_method(self, function: Def, callers: list[ast.AST]) -> bool:
        """Whether this is a library's public method that nothing here calls or registers, assumed to be for setup."""
        cls, symbols = scope_of(function), self.history.flow.symbols
        if callers or self.calls.uses(function) or not isinstance(cls, ast.ClassDef) or self.leads_to_send(function):
            return False
        bases = (
            ancestor
            for base in symbols.ancestry(cls)
            for ancestor in symbols.bases(base)
            if isinstance(ancestor, External)
        )
        is_hook = any(not base.name.startswith(("abc", "typing", "pydantic")) for base in bases)
        return not is_hook and tree.decorators(function) <= PLAIN_DECORATORS

    def _is_handler(self, function: Def, calls: int) -> bool:
        """Whether unseen code calls the function: it is registered, held as a value, or may override a method."""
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
        """Whether anything may call the node's function, and no constant condition switches the node off."""
        function, cls = scope_of(node), tree.class_of(node)
        if cls and self._is_never_made(cls):
            return False
        if any(map(self._is_switched_off, conditions(node))):
            return False
        if not isinstance(function, Def) or function.name.startswith("__") or function.decorator_list:
            return True
        named = self.history.flow.symbols.naming(function.name)
        is_named = any(
            index.get(function.name) for module in named for index in (module.attributes, module.names, module.strings)
        )
        return is_named or self._is_handler(function, 0)

    def _is_never_made(self, cls: ast.ClassDef) -> bool:
        """Whether every use of the class is switched off. A class with no uses may be a library's public API."""
        uses = self.calls.uses(cls)
        return bool(uses) and all(any(map(self._is_switched_off, conditions(use))) for use in uses)

    def runs_within(self, node: ast.AST, loops: Collection[ast.AST]) -> bool:
        """Whether the node is in one of these loops, or in a function that they run, such as a tool."""
        scope = scope_of(node)
        return any(tree.contains(loop, node) or scope in self._run_by(loop) for loop in loops)

    def _functions_run_by(self, loop: ast.AST) -> set[ast.AST]:
        return self.calls.run_by(tree.within(loop, ast.Call), CALL_DEPTH)

    def is_turn(self, call: ast.AST, depth: int = 2) -> bool:
        """Whether a tool loop repeats the call, directly or through its callers."""
        if not self.tool_loops.isdisjoint(tree.loops_around(call)) and not _ends_loop(call):
            return True
        function = scope_of(call)
        callers = self.calls.callers(function) if depth and isinstance(function, Def) else []
        return any(self.is_turn(caller.call, depth - 1) for caller in callers if not _is_conditional(caller.call))

    def _is_in_turn(self, loop: Loop) -> bool:
        return any(map(self.is_sending, tree.within(loop, ast.Call)))

    def _is_on_the_way(self, site: ast.AST, depth: int = 2) -> bool:
        """Whether the site runs as a matter of course before a request is made."""
        function = scope_of(site)
        branches = (holder for holder in map(parent, tree.tests_around(site)) if isinstance(holder, ast.If))
        if any(tree.loops_around(branch) or isinstance(branch.body[-1], ast.Return) for branch in branches):
            return False
        later = (call for call in tree.module_of(site).calls.get(function, ()) if tree.start(call) > tree.start(site))
        if any(map(self.is_sending, later)):
            return True
        callers = self._invocations(function) if depth and isinstance(function, Def) else []
        return any(
            not any(tree.tests_around(caller)) and self.is_on_the_way(caller, depth - 1)
            for caller in callers[:MOST_CALLERS]
        )

    def is_occasional(self, node: ast.AST) -> bool:
        """Whether the node runs while a history lives, but not as a matter of course before each request."""
        return bool(self.timing(node)) and not self._precedes_send(node)

    def _precedes_send(self, node: ast.AST, depth: int = CALL_DEPTH) -> bool:
        function = scope_of(node)
        if any(map(self.is_sending, _calls_after(node))) or any(
            not state.is_stored for state in self._returned_states(function)
        ):
            return True
        is_after_send = any(map(self.is_sending, tree.module_of(node).calls.get(function, ())))
        callers = self._invocations(function) if depth and isinstance(function, Def) and not is_after_send else []
        return any(self._precedes_send(caller, depth - 1) for caller in callers[:MOST_CALLERS])

    def _returned_states(self, function: ast.AST) -> list[State]:
        return [state for result in tree.results_of(function) for state in self.history.lists.get(result, ())]

    def is_sending(self, call: ast.Call) -> bool:
        return call in self.history.sends or any(self.leads_to_send(callee) for callee, _ in self.calls.callees(call))

    @cached_property
    def tool_loops(self) -> set[ast.AST]:
        """The loops that send one history again and again."""
        loops = {loop for call in self.history.sends for loop in self.lasting_loops(call)}
        return {loop for loop in loops if not is_retry(loop)}

    @cached_property
    def inputs(self) -> set[ast.AST]:
        """The parameters that carry the text of a new user message, and the variables that a chat loop reads into."""
        flow = self.history.flow
        texts = (tree.entry(message, "content") for message in self.history.messages if role_of(message) == "user")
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
        found = {scope_of(send) for send in self.history.sends}
        tops = {
            scope
            for scope in found
            if isinstance(scope, Function)
            and not any(call in self.history.sends for call, _ in self.calls.callers(scope))
        }
        level: set[ast.AST] = set(tops)
        for _ in range(CALL_DEPTH):
            level = {
                scope_of(invocation.call)
                for function in level
                if isinstance(function, Function)
                for invocation in self.calls.callers(function)
            } - found
            found = found | level
        return found

    def _grows(self, function: ast.AST, depth: int = 2) -> bool:
        """Whether the function, or one that it calls, adds to a stored history."""
        for call in tree.module_of(function).calls.get(function, ()):
            states = (
                state
                for given in call.args
                for state in (*self.history.messages.get(given, ()), *self.history.lists.get(given, ()))
            )
            if tree.last_name(call) in ADDING and any(state.is_stored for state in states):
                return True
            if (
                depth
                and call not in self.history.sends
                and any(self.grows(callee, depth - 1) for callee, _ in self.calls.callees(call))
            ):
                return True
        return False


def is_retry(loop: ast.AST) -> bool:
    """Whether the loop only retries: it ends on success, or it handles errors or tries options and adds nothing."""
    options = values_of(loop.iter) if isinstance(loop, tree.For) else []
    is_trying = any(isinstance(option, ast.List | ast.Tuple) for option in options) and any(
        tree.within(loop, ast.Break)
    )
    adds_nothing = words_in(loop).isdisjoint(("append", "extend", "tool_use", "tool_calls"))
    return _ends_on_success(loop) or ((is_trying or any(tree.within(loop, ast.ExceptHandler))) and adds_nothing)


def _ends_on_success(loop: ast.AST) -> bool:
    """Whether only an exception makes the loop run again."""
    match getattr(loop, "body", None):
        case [ast.Try(body=[*steps, ast.Return() | ast.Break()])]:
            return not any(any(tree.within(step, ast.Continue)) for step in steps)
    return False


def _calls_after(node: ast.AST) -> list[ast.Call]:
    """The calls after the node in its function, up to a `continue` or `return` that ends its block."""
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
    """The call that adds the node to a collection or removes it from one, or else the node itself."""
    holder = parent(node)
    is_added = isinstance(holder, ast.Call) and tree.last_name(holder) in ADDING | MERGING | REMOVING
    return holder if is_added and holder else node
