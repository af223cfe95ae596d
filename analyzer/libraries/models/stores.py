"""Files, key-value stores and ORMs: what the program saves is what it loads."""

import re
from dataclasses import replace

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import copies, lists
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
    UNSET,
    Cell,
    Class,
    Item,
    ListObject,
    Record,
    Unknown,
    Value,
    just,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import elements, field, holds_history, origins_of
from prefixlint.analyzer.libraries.models import stdlib
from prefixlint.analyzer.model import Cut
from prefixlint.analyzer.origins import Origins, literals, without

MAX_ROWS = 40
QUERIES = frozenset({"query", "select", "table", "from_", "collection"})
MOVES = frozenset({"os.replace", "os.rename", "shutil.move"})
INSERTS = frozenset({"insert", "insert_one", "create", "acreate", "add"})
REDIS = frozenset({"rpush", "lpush", "lpop", "rpop", "ltrim", "lrem", "lrange", "get", "set", "setex"})
DESCENDING = re.compile(r"""\bdesc\b(?!=False)|["']-\w|-1\b|DESCENDING""")


def slot(machine: Machine, key: str) -> Cell:
    return machine.world.saved.setdefault(key, Cell(UNSET, 0))


def key_from(origins: Origins) -> str:
    return "/".join(sorted(literals(origins)))


def save(machine: Machine, key: str, value: Value, site: Node) -> Value:
    machine.heap.write(slot(machine, key), value, site)
    return NONE


def load(machine: Machine, key: str, kind: str, node: Node) -> Value:
    """Returns the text last saved under the key, or else an unknown value from before the run."""
    saved: Value = slot(machine, key).value
    if not saved.atoms:
        return just(machine.unknown(node, machine.fresh(kind, node, "jsonb" if "jsonb" in key else key), kind))
    result = machine.unknown(node, machine.fresh("written", node, key), kind)
    payloads = [unknown.payload for unknown in saved.each(Unknown) if unknown.payload]
    result.payload = union(payloads) if payloads else None
    return just(result)


def add_row(machine: Machine, table: str, row: Value, site: Node, replaces: bool = False) -> Value:
    kept = stored(machine, table)
    if replaces:
        for new in row.each(Record):
            old = (entry for item in kept for record in item.value.each(Record) for entry in record.fields.items())
            new.fields = {**dict(old), **new.fields}
        kept = []
    return save(machine, table, machine.listing(site, [*kept, Item(row, site)][-MAX_ROWS:]), site)


def stored(machine: Machine, table: str) -> list[Item]:
    return list(lists.flatten(machine, slot(machine, table).value, machine.frame.node).items)


def trim(machine: Machine, table: str, site: Node) -> Value:
    return save(
        machine,
        table,
        machine.listing(site, lists.marked(stored(machine, table), Cut("tail", site, machine.tick()))),
        site,
    )


def rows(machine: Machine, table: str, node: Node, newest_first: bool = False, limit: Node | None = None) -> Unknown:
    """The result of a query. Until the program has stored a row, the table holds only what it held before the run."""
    result = machine.unknown(
        node, machine.fresh("written" if slot(machine, table).value.atoms else "database", node, table), "rows"
    )
    result.table = table
    if items := stored(machine, table):
        listed = machine.listing(node, reversed(items) if newest_first else items)
        result.payload = copies.deep(machine, listed, node, "loaded")
    if limit:
        result.cuts = (Cut("tail", limit, machine.tick()),)
    return result


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    method = callee.name.rpartition(".")[2]
    for handler in (_file, _redis_hash, _redis, _document, _django_cache, _orm, _repository):
        if (result := handler(machine, callee, method, arguments)) is not None:
            return result
    return None


def _file(machine: Machine, callee: Unknown, method: str, arguments: Arguments) -> Value | None:
    node, first = arguments.node, arguments.get(0)
    if method == "open":
        is_function = callee.parent is None
        file = machine.unknown(node, origins_of(first) if is_function else callee.origins, "file")
        file.settings = {"mode": arguments.get(is_function, "mode")}
        if lines := _lines(machine, key_from(file.origins), node):
            file.view = lines.only(ListObject)
        return just(file)
    if callee.name in ("json.load", "pickle.load", "yaml.safe_load"):
        loaded = load(machine, key_from(origins_of(first)), "file", node)
        return stdlib.deserialize(machine, replace(arguments, positional=[loaded]))
    if callee.name in ("json.dump", "pickle.dump", "yaml.safe_dump"):
        return save(machine, key_from(origins_of(arguments.get(1))), stdlib.serialize(machine, arguments), node)
    is_move = callee.name in MOVES or (method in ("replace", "rename") and len(arguments.positional) == 1)
    if is_move:
        draft = slot(machine, key_from(origins_of(first) if callee.name in MOVES else callee.origins)).value
        target = origins_of(arguments.get(callee.name in MOVES))
        return save(machine, key_from(target), draft, node) if draft.atoms else None
    is_file = callee.name == f"file.{method}"
    if method in ("read_text", "read_bytes") or (is_file and method in ("read", "readlines")):
        return _read_file(machine, key_from(callee.origins), node)
    if method in ("splitlines", "split") and callee.parent and callee.parent.name == "lines":
        return just(lists.view(machine, callee.parent))
    if (
        is_file
        and method == "write"
        and "a" in callee.settings.get("mode", UNSET).strings
        and (line := _line(machine, node))
    ):
        return add_row(machine, "lines:" + key_from(callee.origins), line, node)
    if method in ("write_text", "write_bytes") or (is_file and method in ("write", "writelines")):
        return save(machine, key_from(callee.origins), first, node)
    return None


def _line(machine: Machine, write: Node) -> Value | None:
    """The JSON of `file.write(json.dumps(row) + "\\n")`."""
    dumps = next((node for node in write.walk() if isinstance(node, ir.Call) and node.callee.text == "dumps"), None)
    return machine.eval(dumps) if dumps else None


def _lines(machine: Machine, key: str, node: Node) -> Value | None:
    return machine.listing(node, items) if (items := stored(machine, "lines:" + key)) else None


def _read_file(machine: Machine, key: str, node: Node) -> Value:
    """Reads a file. One that the program appends JSON lines to is read as a list of those lines."""
    if not (lines := _lines(machine, key, node)):
        return load(machine, key, "file", node)
    result = machine.unknown(node, machine.fresh("written", node, key), "lines")
    result.view = lines.only(ListObject)
    return just(result)


def _redis_hash(machine: Machine, callee: Unknown, method: str, arguments: Arguments) -> Value | None:
    if method not in ("hget", "hset") or (method == "hset" and not arguments.get(2, "value").atoms):
        return None
    key = "redis:" + key_from(origins_of(arguments.get(0, "name"), arguments.get(1, "key")))
    if method == "hget":
        return load(machine, key, "database", arguments.node)
    return save(machine, key, arguments.get(2, "value"), arguments.node)


def newest(machine: Machine, table: str, node: Node) -> Value:
    """The row that was last stored, if any was."""
    return union(item.value for item in elements(rows(machine, table, node).payload or UNSET)[-1:])


def _document(machine: Machine, callee: Unknown, method: str, arguments: Arguments) -> Value | None:
    """Models a single Mongo document that holds the whole history."""
    node, table = arguments.node, callee.name.rpartition(".")[0]
    if method == "find_one":
        return (
            found
            if (found := newest(machine, table, node)).atoms
            else just(machine.unknown(node, rows(machine, table, node).origins))
        )
    written = {"update_one": field(arguments.get(1, "update"), "$set"), "replace_one": arguments.get(1, "replacement")}
    row = written.get(method, UNSET)
    return add_row(machine, table, copies.deep(machine, row, node), node, replaces=True) if row.each(Record) else None


def _redis(machine: Machine, callee: Unknown, method: str, arguments: Arguments) -> Value | None:
    if method not in REDIS or (method in ("get", "set", "setex") and "redis" not in callee.name.lower()):
        return None
    node, key = arguments.node, "redis:" + key_from(origins_of(arguments.get(0, "name")))
    if method in ("rpush", "lpush"):
        added = [Item(value, node) for value in arguments.positional[1:]]
        items = [*stored(machine, key), *added] if method == "rpush" else [*reversed(added), *stored(machine, key)]
        machine.world.newest_first.update([key] if method == "lpush" else [])
        return save(machine, key, machine.listing(node, items), node)
    if method in ("lpop", "rpop") and (key in machine.world.newest_first) == (method == "lpop"):
        return save(
            machine,
            key,
            machine.listing(node, stored(machine, key)[:-1] if method == "rpop" else stored(machine, key)[1:]),
            node,
        )
    if method in ("ltrim", "lpop", "rpop", "lrem"):
        trim(machine, key, node)
        return machine.config(node)
    if method == "lrange":
        is_whole = (arguments.get(1, "start").constant, arguments.get(2, "end").constant) == (0, -1)
        return just(rows(machine, key, node, limit=None if is_whole else node))
    if method == "get":
        return load(machine, key, "database", node)
    return save(machine, key, arguments.get(2 if method == "setex" else 1, "value"), node)


def _django_cache(machine: Machine, callee: Unknown, method: str, arguments: Arguments) -> Value | None:
    if not callee.name.startswith("django.core.cache.") or method not in ("get", "set"):
        return None
    node, key = arguments.node, "cache:" + key_from(origins_of(arguments.get(0)))
    if method == "set":
        return save(machine, key, copies.deep(machine, arguments.get(1), node), node)
    saved = slot(machine, key).value
    return copies.deep(machine, saved, node, "loaded") if saved.atoms else load(machine, key, "database", node)


def _orm(machine: Machine, callee: Unknown, method: str, arguments: Arguments) -> Value | None:
    node, first = arguments.node, arguments.get(0)
    model = first.only(Class)
    if method in QUERIES and (model or (first.strings and method not in ("query", "select"))):
        return just(rows(machine, model.node.text if model else first.strings[0], node))
    row = (callee.settings.get("row") or first).only(Record)
    if method in ("add", "save") and row and row.cls and not (callee.parent and callee.parent.view):
        return add_row(machine, row.cls.node.text, just(row), node)
    if method == "ForeignKey" and isinstance(machine.frame.node, ir.ClassDef):
        owner = machine.frame.node.text
        machine.world.related[arguments.keyword("related_name").constant or f"{owner.lower()}_set"] = owner
    table = callee.table or _table_of(machine, callee.name, method)
    if table and method in INSERTS:
        return add_row(
            machine, table, first if first.atoms else just(machine.record(node, "sdk", **arguments.named)), node
        )
    query = first.only(Unknown)
    if method in ("execute", "exec", "scalars") and query and query.table:
        return first
    return _refine(machine, callee, table, method, arguments) if table else None


def _table_of(machine: Machine, name: str, method: str) -> str:
    """A Mongo collection, or the table behind a Django related manager."""
    holder = name.rpartition(".")[0]
    return holder if method in ("insert_one", "find") else machine.world.related.get(holder.rpartition(".")[2], "")


def _refine(machine: Machine, query: Unknown, table: str, method: str, arguments: Arguments) -> Value | None:
    node = arguments.node
    if method in ("first", "get", "one", "one_or_none", "scalar_one_or_none", "fetchone") and query.name[:4] == "rows":
        return union(item.value for item in elements(query.payload or UNSET)[-1:]) if query.payload else None
    if method in ("append", "extend", "reverse", "copy"):
        return None
    is_limit = method == "limit" and arguments.get(0).constant != 1
    result = rows(machine, table, node, limit=node.last if is_limit else None)
    result.cuts += query.cuts
    result.payload = query.payload or result.payload
    if table in machine.world.newest_first and (not query.payload or method == "order_by"):
        # A Django model has the order of its `Meta`, until `order_by` replaces that.
        result.payload = rows(machine, table, node, newest_first=method != "order_by").payload
    own = node.source.text[node.first.end : node.end]
    if method in ("order_by", "order", "sort") and DESCENDING.search(own) and result.payload:
        result.payload = machine.listing(node, reversed(elements(result.payload)))
    return just(result)


def _repository(machine: Machine, callee: Unknown, method: str, arguments: Arguments) -> Value | None:
    """Models an object from outside the project with methods such as `save_history` and `load_history`."""
    match, node = assumptions.SAVE_OR_LOAD.fullmatch(method), arguments.node
    if not match or callee.parent is None:
        return None
    key = f"{callee.parent.name}:{match[2] or ''}"
    if match[1] in ("save", "store"):
        histories = [value for value in arguments.values if holds_history(value) or value.each(ListObject)]
        return save(machine, key, copies.deep(machine, histories[0], node, "plain"), node) if histories else None
    if slot(machine, key).value.atoms:
        machine.seen.assumed.add(assumptions.STORE_BY_METHOD)
        return copies.deep(machine, slot(machine, key).value, node, "loaded")
    loaded = load(machine, key, "database", node).each(Unknown)[0]
    loaded.origins |= callee.origins | without(origins_of(*arguments.values), ["literal"])
    return just(loaded)
