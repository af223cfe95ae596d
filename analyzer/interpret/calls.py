"""Calls to the project's own functions."""

from prefixlint.analyzer.interpret import classes, dicts, lists
from prefixlint.analyzer.interpret.machine import Arguments, Frame, Machine, OutOfSteps
from prefixlint.analyzer.interpret.scopes import capture
from prefixlint.analyzer.slicing.callers import unit_of
from prefixlint.analyzer.syntax.node import Node
from prefixlint.analyzer.values.atoms import (
    ANY_KEY,
    NONE,
    UNSET,
    Function,
    Listing,
    Record,
    Unknown,
    Value,
    just,
    union,
)
from prefixlint.analyzer.values.inspect import contents, holds_history, known_lists, origins_of, was_sent

MAX_DEPTH = 40
MAX_DETOUR = 7
DETOUR_STEPS = 6_000
"""Code that leads to no request and is handed no history gets this much attention."""
MAX_TOOL_RUNS = 3
"""By then, whatever a tool does to the conversation has shown."""
MAX_REENTRIES = 6
"""Agents that start agents would otherwise multiply the work by each way of doing so."""
CACHES = frozenset({"cache", "lru_cache", "cached_property", "cache_resource", "cache_data"})
RETURN = "return"


def define(m: Machine, node: Node) -> Value:
    parameters = node.params.kids
    defaults = tuple(UNSET if one.default.kind == "empty" else m.eval(one.default) for one in parameters)
    return just(Function(node, capture(m.frame), defaults))


def evaluate(m: Machine, node: Node) -> Value:
    function = node.callee
    if function.kind == "attr" and function.owner.kind == "call" and function.owner.callee.text == "super":
        callee = classes.parent(m, function.text, function)
    else:
        callee = m.eval(function)
    arguments = Arguments(node)
    for kid in node.arguments:
        if kid.kind == "keyword":
            arguments.named[kid.text] = _argument(m, kid.value)
        elif kid.kind == "star":
            arguments.positional += [item.value for item in lists.flatten(m, m.eval(kid.value), kid).items]
        elif kid.kind == "stars":
            spread(m, arguments, m.eval(kid.value), kid)
        else:
            arguments.positional.append(_argument(m, kid))
    return m.call(callee, arguments) if m.heap.alive else UNSET


def _argument(m: Machine, node: Node) -> Value:
    value = m.eval(node)
    for listing in known_lists(value):
        m.use(listing, "argument", node)
    return value


def spread(m: Machine, arguments: Arguments, value: Value, node: Node) -> None:
    merged = m.record(node)
    dicts.merge(m, merged, value, node)
    for key, cell in merged.fields.items():
        if any(not record.get(key).atoms for record in value.each(Record)):
            cell.value = union([cell.value, NONE])
    arguments.open = arguments.open or merged.rest
    arguments.named.update({"**" if key is ANY_KEY else str(key): one for key, one in merged.entries()})


def invoke(m: Machine, function: Function, arguments: Arguments) -> Value:
    node = function.node
    given = union(arguments.values)
    on_chain = unit_of(node) in m.program.callers and (node.kind == "def" or node.inside("def") is not None)
    detour = 0 if on_chain else m.frame.detour + 1
    if detour == 1:
        m.detour_began = m.steps
    depth = sum(frame.node is node for frame in m.stack)
    m.reentries[node] += bool(depth and on_chain)
    if depth >= _recursion_limit(m, arguments) or (depth and m.reentries[node] > MAX_REENTRIES):
        # A function that recurses into data is taken to give that data back.
        return next(iter(arguments.positional), None) or _unfollowed(m, arguments)
    is_far = detour > MAX_DETOUR or (detour > 1 and m.steps - m.detour_began > DETOUR_STEPS)
    if len(m.stack) > MAX_DEPTH or (is_far and not holds_history(given)):
        m.bounded += [arguments.node] if on_chain or holds_history(given) else []
        return _unfollowed(m, arguments)
    if detour == 1 and _is_tool_call(given) and not _builds_message(node):
        m.tool_runs[node] += 1
        if m.tool_runs[node] > MAX_TOOL_RUNS:
            return _unfollowed(m, arguments)
        result = _run(m, function, arguments, detour)
        # Which fields a tool's result has set depends on more than the trace sees.
        return union([result, _unfollowed(m, arguments)]) if any(one.cls for one in result.each(Record)) else result
    if classes.decorators(node) & CACHES:
        key = function, origins_of(given)
        if key not in m.memo:
            m.memo[key] = _run(m, function, arguments, detour)
        return m.memo[key]
    return _run(m, function, arguments, detour)


def _recursion_limit(m: Machine, arguments: Arguments) -> int:
    """A walk down known data ends by itself; five levels reach from a history to a block's fields."""
    atoms = arguments.get(0).atoms
    if atoms and all(isinstance(one, Listing | Record) and was_sent(one) for one in atoms):
        return 5
    return 1 if m.frame.detour > 2 else 2


def _is_tool_call(given: Value) -> bool:
    inputs = (*given.each(Unknown), *(record.rest for record in given.each(Record) if record.rest))
    return any(one.name == "reply.input" for one in inputs) and not holds_history(given)


def _builds_message(function: Node) -> bool:
    return any(node.kind == "str" and node.text in ("role", "tool_use", "tool_result") for node in function.walk())


def _unfollowed(m: Machine, arguments: Arguments) -> Value:
    return just(m.unknown(arguments.node, origins_of(*arguments.values)))


def _run(m: Machine, function: Function, arguments: Arguments, detour: int) -> Value:
    node, heap = function.node, m.heap
    frame = Frame(node, m.tick(), function.closure, function=function, call=arguments.node, detour=detour)
    _bind(m, frame, function, arguments)
    frame.exit = heap.open()
    frame.yields = Listing(node, m.tick()) if m.program.is_generator(node) else None
    m.executed.add(node)
    m.stack.append(frame)
    try:
        if node.kind == "lambda":
            heap.write(frame.cell(RETURN), m.eval(node.body), node)
        else:
            m.run(node.body)
            if heap.alive:
                heap.write(frame.cell(RETURN), NONE, None)
    except OutOfSteps:
        if not any(request.replays for request in m.requests):
            m.executed.discard(node)  # It gets a trace of its own, which starts nearer to the request.
        raise
    finally:
        m.stack.pop()
    if not heap.alive and not frame.exit.outcomes:
        heap.rewind(frame.exit)  # It only raises, as an abstract method does.
        return _unfollowed(m, arguments)
    m.close(frame.exit)
    frame.finished = not frame.captured
    return _result(frame)


def _result(frame: Frame) -> Value:
    if not frame.yields:
        returned: Value = frame.cell(RETURN).value
        return returned
    if classes.decorators(frame.node) & {"contextmanager", "asynccontextmanager"}:
        return contents(frame.yields)
    return just(frame.yields)


def _bind(m: Machine, frame: Frame, function: Function, arguments: Arguments) -> None:
    positional = [*([just(function.receiver)] if function.receiver else []), *arguments.positional]
    named = dict(arguments.named)
    for parameter, default in zip(function.node.params.kids, function.defaults, strict=True):
        if parameter.kind == "star_param":
            value, positional = m.list_of(parameter, positional), []
        elif parameter.kind == "stars_param":
            rest = Record(parameter, m.tick(), "dict", named)
            rest.rest, value = arguments.open, just(rest)
        elif parameter.kind == "param" and positional:
            value = positional.pop(0)
        else:
            is_open = arguments.has_unknown_names
            value = named.pop(parameter.text, classes.overridable(default, parameter) if is_open else default)
        is_injected = any(one.name.endswith("Depends()") for one in value.each(Unknown))
        frame.cell(parameter.text).value = (
            value if value.atoms and not is_injected else _absent(m, parameter, arguments)
        )


def _absent(m: Machine, parameter: Node, arguments: Arguments) -> Value:
    if arguments.open:
        return just(dicts.child(arguments.open, parameter.text, parameter))
    return m.config(parameter, f"?.{parameter.text}")
