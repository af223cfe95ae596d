"""Modules. One is read only when a name from it is used, and in a large project only when it turns out to matter."""

from prefixlint.analyzer.index.project import stem
from prefixlint.analyzer.interpret.machine import Frame, Machine
from prefixlint.analyzer.interpret.scopes import cell_to_write
from prefixlint.analyzer.origins import Origin
from prefixlint.analyzer.syntax.node import Node
from prefixlint.analyzer.values.atoms import Module, Unknown, Value, const, just, union
from prefixlint.analyzer.values.heap import Heap

MAX_DEPTH = 160

SESSIONS = ("streamlit.session_state", "flask.session", "quart.session", "chainlit.user_session")
REQUESTS = ("flask.request", "quart.request")
"""Globals that stand for a handler's argument."""


def run_import(m: Machine, node: Node) -> None:
    for alias in node.kids:
        bound = alias.bound.text
        name = alias.text if bound else alias.text.partition(".")[0]
        module = m.program.project.resolve(name, node.source.path)
        value = just(Module(module)) if module else external(m, name, alias)
        m.heap.write(cell_to_write(m.frame, bound or name), value, None)


def run_from(m: Machine, node: Node) -> None:
    module = m.program.project.resolve(node.text, node.source.path)
    for alias in node.kids:
        if alias.text == "*":
            m.frame.stars += [module] if module else []
            continue
        value = just(Module(module, alias.text)) if module else external(m, f"{node.text}.{alias.text}", alias)
        m.heap.write(cell_to_write(m.frame, alias.bound.text or alias.text), value, None)


def external(m: Machine, name: str, node: Node) -> Value:
    if name not in m.externals:
        if name in SESSIONS:
            m.externals[name] = just(m.record(node))
        elif name == "sys.stdin":
            m.externals[name] = just(m.unknown(node, m.fresh("typed", node), name))
        else:
            m.externals[name] = m.config(node, name)
    return m.externals[name]


def external_member(m: Machine, owner: Unknown, name: str, node: Node) -> Value | None:
    """`import a; a.b` is the same thing as `from a import b`."""
    is_import = owner.name in m.externals and m.externals[owner.name].atoms == (owner,) and owner.name not in REQUESTS
    return external(m, f"{owner.name}.{name}", node) if is_import and name not in owner.fields else None


def next_request(m: Machine) -> None:
    for request in (one for name in REQUESTS if name in m.externals for one in m.externals[name].each(Unknown)):
        request.origins, request.fields = m.fresh("input", request.node, "request"), {}


def resolve(m: Machine, value: Value, node: Node) -> Value:
    if not any(isinstance(atom, Module) and atom.member for atom in value.atoms):
        return value
    return union(
        member(m, atom.name, atom.member, node) if isinstance(atom, Module) and atom.member else just(atom)
        for atom in value.atoms
    )


def member(m: Machine, module: str, name: str, node: Node, seen: tuple[tuple[str, str], ...] = ()) -> Value:
    project = m.program.project
    frame = load(m, module)
    cell = frame.cells.get(name) if frame else None
    if cell and cell.value.atoms and (module, name) not in seen:
        m.reads(name)
        link = cell.value.only(Module)
        value: Value = cell.value
        return member(m, link.name, link.member, node, (*seen, (module, name))) if link and link.member else value
    if f"{module}/{name}" in project.modules:
        return just(Module(f"{module}/{name}"))
    if frame and (found := _from_stars(m, frame, name, node, seen)):
        return found
    kind = "skipped" if not frame and project.file_of(module) else "config"
    key = f"{module}:{name}"
    return m.externals.setdefault(key, just(m.unknown(node, frozenset({Origin(kind, 0, module, node)}), f"?.{name}")))


def starred(m: Machine, node: Node) -> Value | None:
    return _from_stars(m, m.frame.module, node.text, node, ())


def _from_stars(m: Machine, frame: Frame, name: str, node: Node, seen: tuple[tuple[str, str], ...]) -> Value | None:
    for module in reversed(frame.stars):
        path = m.program.project.file_of(module)
        if path and (module, name) not in seen and name.encode() in m.program.project.files[path]:
            source = load(m, module)
            if not source or name in source.cells:
                return member(m, module, name, node, (*seen, (stem(frame.node.source.path), name)))
    return None


def frames(m: Machine, value: Value) -> list[Frame]:
    return [frame for module in value.each(Module) if (frame := load(m, module.name))]


def module_of(m: Machine, node: Node) -> Frame | None:
    return load(m, stem(node.source.path))


def load(m: Machine, module: str) -> Frame | None:
    if module in m.modules:
        return m.modules[module]
    project = m.program.project
    path = project.file_of(module)
    if not path or len(m.stack) > MAX_DEPTH:
        return None
    if not (project.is_small or module in m.program.wanted or path in m.program.callers.paths):
        return None
    tree = project.tree(path)
    return execute(m, tree) if tree else None


def execute(m: Machine, tree: Node) -> Frame:
    """Run a module's body. It happens once whichever branch asks for it, so it is kept off the trail."""
    frame = m.modules.setdefault(stem(tree.source.path), Frame(tree, 0))
    frame.cell("__name__").value = const("__main__" if tree is m.main else "module")
    saved = m.heap, m.passes, m.catchers, m.stack
    m.heap, m.passes, m.catchers, m.stack = Heap(), [], [], [*m.stack, frame]
    try:
        m.executed.add(tree)
        m.run(tree)
    finally:
        m.heap, m.passes, m.catchers, m.stack = saved
    return frame
