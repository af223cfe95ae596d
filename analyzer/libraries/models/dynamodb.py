"""DynamoDB tables through boto3: one item with the whole history, or an item for each message."""

import re

from prefixlint.analyzer.interpreter.semantics import copies
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import UNSET, Unknown, Value, just
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import field, origins_of
from prefixlint.analyzer.libraries.models import stores


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    node, method, named = arguments.node, callee.name.rpartition(".")[2], arguments.named
    if method not in ("put_item", "update_item", "get_item", "query") or not named.keys() & {
        "Item",
        "Key",
        "KeyConditionExpression",
    }:
        return None
    table = "dynamodb:" + stores.key_from(origins_of(callee.settings.get("Table", named.get("TableName", UNSET))))
    if method == "put_item":
        return stores.add_row(machine, table, named["Item"], node)
    if method == "update_item":
        return _update(machine, table, arguments)
    if method == "query":
        is_backward = named.get("ScanIndexForward", UNSET).constant is False
        limit = node.keyword("Limit") if is_backward else None
        return just(machine.record(node, Items=just(stores.rows(machine, table, node, is_backward, limit))))
    row = stores.newest(machine, table, node)
    return just(
        machine.record(node, Item=row)
        if row.atoms
        else machine.unknown(node, stores.rows(machine, table, node).origins)
    )


def _update(machine: Machine, table: str, arguments: Arguments) -> Value | None:
    """Models `update_item`. Only `SET name = :value` is understood."""
    values, text = (
        arguments.keyword("ExpressionAttributeValues"),
        " ".join(arguments.keyword("UpdateExpression").strings),
    )
    row = {name: field(values, key) for name, key in re.findall(r"(?<![#\w])(\w+) *= *(:\w+)", text)}
    if not row:
        return None
    written = copies.deep(machine, just(machine.record(arguments.node, "dict", **row)), arguments.node)
    return stores.add_row(machine, table, written, arguments.node, replaces=True)
