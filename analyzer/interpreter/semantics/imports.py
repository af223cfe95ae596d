"""Imports and modules. A module is loaded only when a name from it is used."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.project import stem
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Atom, Deferred, Module, Unknown, Value, const, just, union
from prefixlint.analyzer.interpreter.values.frames import Arguments, Frame, cell_to_write
from prefixlint.analyzer.interpreter.values.inspect import origins_of
from prefixlint.analyzer.origins import Origin, without

MAX_DEPTH = 160
READING_STEPS = 300
"""The steps that loading a module costs a call that leads to no request, so that such a call cannot load many."""

COMPUTED_DEFAULT = re.compile(r"= *(?!None\b|True\b|False\b)[^\d\s'\"]")
SESSIONS = ("streamlit.session_state", "flask.session", "quart.session", "chainlit.user_session")
REQUESTS = ("flask.request", "quart.request")
"""Globals that stand for a handler's argument."""


def run_import(machine: Machine, node: ir.Import) -> None:
    for alias in node.aliases:
        bound = alias.bound.text
        name = alias.text if bound else alias.text.partition(".")[0]
        module = machine.project.resolve(name, node.source.path)
        value = just(Module(module)) if module else external(machine, name, alias)
        machine.heap.write(cell_to_write(machine.frame, bound or name), value, None)


def run_from(machine: Machine, node: ir.ImportFrom) -> None:
    module = machine.project.resolve(node.text, node.source.path)
    for alias in node.aliases:
        if alias.text == "*":
            machine.frame.stars += [module] if module else []
            continue
        value = just(Module(module, alias.text)) if module else external(machine, f"{node.text}.{alias.text}", alias)
        machine.heap.write(cell_to_write(machine.frame, alias.bound.text or alias.text), value, None)


def external(machine: Machine, name: str, node: Node) -> Value:
    if name not in machine.world.externals:
        if name in SESSIONS:
            machine.world.externals[name] = just(machine.record(node))
        elif name == "sys.stdin":
            machine.world.externals[name] = just(machine.unknown(node, machine.fresh("typed", node), name))
        else:
            machine.world.externals[name] = machine.config(node, name)
    return machine.world.externals[name]


def external_member(machine: Machine, owner: Unknown, name: str, node: Node) -> Value | None:
    """Resolve an attribute of an external import, so that `import a; a.b` is the same as `from a import b`."""
    is_import = (
        owner.name in machine.world.externals
        and machine.world.externals[owner.name].atoms == (owner,)
        and owner.name not in REQUESTS
    )
    return external(machine, f"{owner.name}.{name}", node) if is_import and name not in owner.fields else None


def next_request(machine: Machine) -> None:
    for request in (
        unknown
        for name in REQUESTS
        if name in machine.world.externals
        for unknown in machine.world.externals[name].each(Unknown)
    ):
        request.origins, request.fields = machine.fresh("input", request.node, "request"), {}


def resolve(machine: Machine, value: Value, node: Node) -> Value:
    for atom in value.atoms:
        if isinstance(atom, Deferred) or (isinstance(atom, Module) and atom.member):
            return union(_resolve(machine, option, node) for option in value.atoms)
    return value


def _resolve(machine: Machine, atom: Atom, node: Node) -> Value:
    if isinstance(atom, Deferred):
        return _define(machine, atom)
    return member(machine, atom.name, atom.member, node) if isinstance(atom, Module) and atom.member else just(atom)


def _define(machine: Machine, deferred: Deferred) -> Value:
    statement, frame = deferred.statement, deferred.frame
    cell = frame.cell(ir.defined_name(statement))
    if deferred not in machine.world.memo:
        machine.world.memo[deferred], before = machine.config(statement), cell.value
        with _inside(machine, frame):
            machine.statement(statement)
        machine.world.memo[deferred] = cell.value
        cell.value = cell.value if before == just(deferred) else before
    return machine.world.memo[deferred]


@contextmanager
def _inside(machine: Machine, frame: Frame) -> Iterator[None]:
    saved, machine.stack = machine.stack, [*machine.stack, frame]
    try:
        with machine.aside():
            yield
    finally:
        machine.stack = saved


@memoized
def _can_wait(tree: Node) -> frozenset[Node]:
    """The definitions that can be deferred: the classes, functions and constants defined once, with no side effect."""
    named = [
        statement
        for statement in tree.kids
        if isinstance(statement, (ir.ClassDef, ir.FunctionDef))
        or (isinstance(statement, (ir.Assign, ir.AnnAssign)) and isinstance(statement.target, ir.Name))
    ]
    counts = Counter(ir.defined_name(statement) for statement in named)
    return frozenset(
        statement for statement in named if counts[ir.defined_name(statement)] == 1 and _is_inert(statement)
    )


def _has_literal_defaults(statement: Node) -> bool:
    """Whether this is a function with only literal defaults, and so the same whenever it is defined.

    The check reads the source text, so that the function need not be parsed.
    """
    return isinstance(statement, ir.FunctionDef) and not COMPUTED_DEFAULT.search(
        re.split(r":\s*\n", statement.code, maxsplit=1)[0]
    )


def _is_inert(statement: Node) -> bool:
    """Whether a definition has no side effect. Functions and classes are judged by their text, to avoid parsing."""
    if isinstance(statement, ir.FunctionDef):
        return statement.code[0] != "@"
    if isinstance(statement, ir.ClassDef):  # A Django `ForeignKey` registers itself with the model it refers to.
        decorators = re.split(r"^class\b", statement.code, maxsplit=1, flags=re.M)[0].split("@")[1:]
        return all("dataclass" in decorator for decorator in decorators) and "ForeignKey" not in statement.code
    if not isinstance(statement, ir.Assignment):
        return False
    uses = (node for node in statement.value.walk() if isinstance(node, ir.Name))
    return (
        not isinstance(statement.value, ir.Empty)
        and len(statement.kids) < 3 + isinstance(statement, ir.AnnAssign)
        and all(use.text != statement.target.text for use in uses)
    )


def member(machine: Machine, module: str, name: str, node: Node, seen: tuple[tuple[str, str], ...] = ()) -> Value:
    frame = load(machine, module)
    cell = frame.cells.get(name) if frame else None
    if frame and cell and cell.value.atoms and (module, name) not in seen:
        machine.reads(name, frame.node)
        link = cell.value.only(Module)
        value: Value = cell.value
        return (
            member(machine, link.name, link.member, node, (*seen, (module, name)))
            if link and link.member
            else resolve(machine, value, node)
        )
    if f"{module}/{name}" in machine.project.modules:
        return just(Module(f"{module}/{name}"))
    if frame and (found := _from_stars(machine, frame, name, node, seen)):
        return found
    key = f"{module}:{name}"
    return machine.world.externals.setdefault(
        key, just(machine.unknown(node, frozenset({Origin("config", 0, module, node)}), f"?.{name}"))
    )


def starred(machine: Machine, node: Node) -> Value | None:
    return _from_stars(machine, machine.frame.module, node.text, node, ())


def _from_stars(
    machine: Machine, frame: Frame, name: str, node: Node, seen: tuple[tuple[str, str], ...]
) -> Value | None:
    for module in reversed(frame.stars):
        path = machine.project.file_of(module)
        if path and (module, name) not in seen and name.encode() in machine.project.files[path]:
            source = load(machine, module)
            if not source or name in source.cells:
                return member(machine, module, name, node, (*seen, (stem(frame.node.source.path), name)))
    return None


def frames(machine: Machine, value: Value) -> list[Frame]:
    return [frame for module in value.each(Module) if (frame := load(machine, module.name))]


def module_of(machine: Machine, node: Node) -> Frame | None:
    return load(machine, stem(node.source.path))


def load(machine: Machine, module: str) -> Frame | None:
    if module in machine.world.modules:
        return machine.world.modules[module]
    path = machine.project.file_of(module)
    if not path or len(machine.stack) > MAX_DEPTH:
        return None
    tree = machine.project.tree(path)
    return execute(machine, tree) if tree else None


def execute(machine: Machine, tree: Node, is_main: bool = False) -> Frame:
    """Run a module's body once. In an imported module most definitions are never needed, so they are deferred."""
    frame = machine.world.modules.setdefault(stem(tree.source.path), Frame(tree, 0))
    frame.cell("__name__").value = const("__main__" if is_main else "module")
    is_imported = tree is not machine.stack[0].node
    machine.budget.charge(READING_STEPS)
    machine.seen.executed.add(tree)
    with _inside(machine, frame):
        for statement in tree.kids:
            if (is_imported or _has_literal_defaults(statement)) and statement in _can_wait(tree):
                frame.cell(ir.defined_name(statement)).value = just(Deferred(statement, frame))
            elif machine.heap.alive:
                machine.statement(statement)
    return frame


def by_name(machine: Machine, arguments: Arguments) -> Value:
    """Evaluate `importlib.import_module`."""
    node = arguments.node
    modules = {name: machine.project.resolve(name, node.source.path) for name in arguments.get(0).strings}
    found = union(just(Module(module)) if module else external(machine, name, node) for name, module in modules.items())
    return found if found.atoms else just(machine.unknown(node, without(origins_of(arguments.get(0)), ["literal"])))
