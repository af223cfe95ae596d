"""Attributes and subscripts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import classes, copies, dicts, dispatch, imports, list_edits, lists, text
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
    UNSET,
    Atom,
    Class,
    Const,
    Function,
    ListObject,
    Module,
    Native,
    Record,
    Text,
    Unknown,
    Value,
    const,
    just,
    union,
)
from prefixlint.analyzer.interpreter.values.atoms import text as opaque_text
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import block_type, elements, field, origins_of

DUMPS = frozenset({"model_dump", "to_dict", "dict", "_asdict", "to_param", "model_copy", "_replace"})
SERIALIZERS = ("model_dump_json", "to_json")


def _across(value: Value, read: Callable[[Atom], Value]) -> Value:
    """Apply `read` to each atom. The choice of object taints the result only if the results can differ."""
    if len(value.atoms) == 1:
        found = read(value.atoms[0])
        if not found.atoms:
            found = UNSET
        return found.tainted(value.taint) if isinstance(value.atoms[0], (Const, Text, Unknown)) else found
    results = [result for atom in value.atoms if (result := read(atom)).atoms]
    found = union(results)
    is_plain = any(isinstance(atom, (Const, Text, Unknown)) for atom in value.atoms)
    return found.tainted(value.taint) if is_plain or len({result.atoms for result in results}) > 1 else found


def attribute(machine: Machine, value: Value, name: str, node: Node) -> Value:
    found = _attribute_of_any(machine, value, name, node)
    if node in machine.chain.sites:
        machine.names(node, found)
    return dispatch.toward_request(machine, node, found) if node in machine.chain.targets else found


def _attribute_of_any(machine: Machine, value: Value, name: str, node: Node) -> Value:
    if value.atoms == NONE.atoms:
        # Code that reads an attribute of `None` expects that untraced code has set the variable.
        return machine.world.memo.setdefault(node, machine.config(node, f"?.{name}"))
    versions = value.each(ListObject) if name in list_edits.METHODS else ()
    if len(versions) > 1 and any(lists.holds_messages(version.items) for version in versions):
        # Call the method on every candidate history: whichever is the real one is certain to change.
        methods = [
            _attribute(machine, atom, name, node) for atom in value.atoms if isinstance(atom, (ListObject, Unknown))
        ]
        return just(Native(lambda arguments: union([machine.call(method, arguments) for method in methods])))
    return _across(value, lambda atom: _attribute(machine, atom, name, node))


def _attribute(machine: Machine, atom: Atom, name: str, node: Node) -> Value:
    if isinstance(atom, Record):
        return _record_attribute(machine, atom, name, node)
    if isinstance(atom, Unknown):
        if known := imports.external_member(machine, atom, name, node):
            return known
        if name == "reverse" and not atom.view:
            lists.view(machine, atom)
        return (
            _declared_attribute(machine, atom, name, node)
            if atom.declared
            else dicts.read(machine, atom, const(name), node)
        )
    if isinstance(atom, ListObject):
        return just(Native(partial(list_edits.method, machine, atom, name)))
    if isinstance(atom, Module):
        return imports.member(machine, atom.name, name, node)
    if isinstance(atom, Class):
        return classes.member(machine, atom, atom, name, node) or classes.inherited(machine, atom, name, node)
    if isinstance(atom, (Const, Text)) and atom != Const(None):
        is_called = isinstance(node.parent, ir.Call) and node.parent.callee is node
        if is_called:
            return just(Native(partial(text.method, machine, atom, name)))
        return just(atom) if name == "value" else opaque_text(atom.origins)
    return machine.config(node, name) if isinstance(atom, Function) else UNSET


def _declared_attribute(machine: Machine, unknown: Unknown, name: str, node: Node) -> Value:
    """Read an attribute of an annotated unknown. Methods come from its class, and fields are unknown too."""
    cls = classes.class_of(machine, unknown)
    is_method = cls and any(owner.body.cell(name).value.each(Function) for owner in cls.lineage())
    if cls and is_method and (method := classes.member(machine, cls, unknown, name, node)):
        return method
    found = dicts.read(machine, unknown, const(name), node)
    if cls:
        classes.type_field(machine, cls, name, found)
    return found


def _record_attribute(machine: Machine, record: Record, name: str, node: Node) -> Value:
    if record.kind == "dict" and name in dicts.METHODS:
        return just(Native(partial(dicts.method, machine, record, name)))
    if name in record.aliases:
        whole = record.get(record.aliases[name])
        return opaque_text(origins_of(whole)) if name == "text" else whole
    machine.reads(name, record.cls.node if record.cls else None)
    if (cell := record.fields.get(name)) and cell.value.atoms:
        return record.get(name)
    if found := machine.method(record, name, node):
        return found
    if record.cls and not name.startswith("_") and (fallback := machine.method(record, "__getattr__", node)):
        return machine.call(fallback, Arguments(node, [const(name)]))
    if name in DUMPS and record.kind != "dict":
        return just(Native(partial(_dump, machine, record)))
    if name == "__dict__":
        return just(record)
    if name in ("__enter__", "__aenter__") and record.kind == "sdk":
        return just(Native(lambda _: just(record)))
    if name in SERIALIZERS and record.cls:
        return just(Native(lambda _: opaque_text(origins_of(just(record)))))
    if record.kind == "sdk" and not record.rest:
        machine.seen.compaction_hazards += (
            [node] if block_type(record) == "compaction" and isinstance(node, ir.Attribute) else []
        )
        return just(Native(lambda _: opaque_text(origins_of(just(record))))) if name in SERIALIZERS else UNSET
    if record.kind == "dict" and not record.rest and name in ("role", "type", "text", "content"):
        return UNSET
    return classes.missing(machine, record, name, node)


def _dump(machine: Machine, record: Record, arguments: Arguments) -> Value:
    if record.get("stop_reason").atoms and arguments.node.first.text == "to_param":
        return just(machine.record(arguments.node, role=record.get("role"), content=record.get("content")))
    if arguments.node.first.text in ("model_copy", "_replace"):
        copy = dicts.copy(machine, record, arguments.node, record.kind)
        copy.cls = record.cls
        is_named = arguments.node.first.text == "_replace"
        update = (
            just(machine.record(arguments.node, "dict", **arguments.named)) if is_named else arguments.get(0, "update")
        )
        dicts.merge(machine, copy, update, arguments.node)
        return just(copy)
    return copies.deep(machine, just(record), arguments.node, "plain")


def index(machine: Machine, node: ir.Subscript) -> Value:
    value = machine.eval(node.owner)
    if isinstance(node.key, ir.Slice):
        return _across(value, lambda atom: _slice(machine, atom, node))
    key = machine.eval(node.key)
    if (typing := value.only(Unknown)) and typing.name.endswith(".Annotated"):
        annotated = machine.unknown(node, name=typing.name + "[]")
        annotated.settings = {"metadata": union(item.value for item in elements(key)[1:])}
        return just(annotated)
    return _across(value, lambda atom: _item(machine, atom, key, node))


def _slice(machine: Machine, atom: Atom, node: ir.Subscript) -> Value:
    if isinstance(atom, ListObject):
        return lists.sliced(machine, atom, node)
    if not isinstance(atom, Unknown):
        return text.derived(just(atom), node) if isinstance(atom, (Const, Text)) else UNSET
    if atom.view or atom.table:
        return lists.sliced(machine, lists.view(machine, atom), node)
    # It may be a string or a list, so the result is another unknown that can serve as either.
    result = machine.unknown(node, origins_of(text.derived(just(atom), node)), atom.name)
    result.view = lists.sliced(machine, lists.view(machine, atom), node).only(ListObject)
    return just(result)


def _item(machine: Machine, atom: Atom, key: Value, node: Node) -> Value:
    if isinstance(atom, Unknown) and (lists.position(key) is not None or (atom.view and not key.strings)):
        atom = lists.view(machine, atom)
    if isinstance(atom, ListObject):
        return UNSET if key.strings else lists.item_at(machine, atom, key, node)
    if isinstance(atom, Record) and atom.cls:
        if method := machine.method(atom, "__getitem__", node):
            return machine.call(method, Arguments(node, [key]))
        if isinstance(key.constant, int):
            return union(value for _, value in atom.entries()[key.constant :][:1])
    if isinstance(atom, (Record, Unknown)):
        return _entry(machine, atom, key, node)
    if isinstance(atom, (Const, Text)):
        return UNSET if atom == Const(None) else opaque_text(atom.origins)
    return just(atom)


def _entry(machine: Machine, owner: Record | Unknown, key: Value, node: Node) -> Value:
    found = dicts.read(machine, owner, key, node)
    if found.atoms or not isinstance(owner, Record):
        return found
    if owner.factory:
        made = machine.call(owner.factory, Arguments(node))
        dicts.write(machine, [owner], dicts.key_of(key), made, node)
        return made
    is_plain = "role" in owner.fields or "type" in owner.fields
    return UNSET if is_plain else classes.missing(machine, owner, dicts.key_of(key), node)


def assign(machine: Machine, target: ir.Access, value: Value | None, site: Node) -> None:
    """Store into an attribute or a subscript or, with no value, delete it."""
    owner = _with_tested_role(machine.eval(target.owner), target)
    if isinstance(target, ir.Attribute):
        setters = {
            receiver: machine.method(receiver, target.text + classes.SETTER, site)
            for receiver in dicts.owners_in(owner)
        }
        dicts.write(
            machine, [receiver for receiver, setter in setters.items() if not setter], target.text, value or UNSET, site
        )
        for setter in filter(None, setters.values()):
            machine.call(setter, Arguments(site, [value or UNSET]))
        for scope in [cls.body for cls in owner.each(Class)] + imports.frames(machine, owner):
            machine.heap.write(scope.cell(target.text), value or UNSET, site)
        if machine.requests and any(function.marks for function in owner.each(Function)):
            machine.seen.unmodelled[site] = None  # A library's decorator has made an object of it, such as a tool.
    elif isinstance(target, ir.Subscript) and isinstance(target.key, ir.Slice):
        for listing in lists.as_lists(machine, owner, site):
            list_edits.set_slice(machine, listing, target, value, site)
    elif isinstance(target, ir.Subscript):
        _assign_item(machine, owner, machine.eval(target.key), value, site)


def _with_tested_role(owner: Value, target: ir.Access) -> Value:
    """Narrow `owner` by an enclosing test of its role, such as `if turns[-1]["role"] == "user":`."""
    branch = target.inside(ir.If) if len(owner.atoms) > 1 else None
    for test in branch.test.walk() if branch and branch.body.contains(target) else ():
        if not isinstance(test, ir.Compare) or test.text != "Equal" or not isinstance(test.right, ir.Str):
            continue
        if isinstance(test.left, ir.Subscript) and (test.left.owner.code, test.left.key.text) == (
            target.owner.code,
            "role",
        ):
            roles = (None, test.right.text)
            return Value(
                tuple(atom for atom in owner.atoms if field(just(atom), "role").constant in roles), owner.taint
            )
    return owner


def _assign_item(machine: Machine, owner: Value, key: Value, value: Value | None, site: Node) -> None:
    is_index = lists.position(key) is not None
    viewed = [unknown for unknown in owner.each(Unknown) if is_index or (unknown.view and not key.strings)]
    for listing in (
        [] if key.strings else [*owner.each(ListObject), *(lists.view(machine, unknown) for unknown in viewed)]
    ):
        if value:
            list_edits.set_item(machine, listing, key, value, site)
        else:
            list_edits.remove_at(machine, listing, lists.position(key), site)
    owners = dicts.owners_in(replace(owner, atoms=tuple(atom for atom in owner.atoms if atom not in viewed)))
    if value:
        dicts.write(machine, owners, dicts.key_of(key), value, site)
    else:
        dicts.remove(machine, owners, key, site)
