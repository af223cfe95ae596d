"""DynamoDB tables through boto3: one item with the whole history, or an item for each message."""

from prefixlint.analyzer.interpret.machine import Machine
from prefixlint.analyzer.models import stores
from prefixlint.analyzer.values.atoms import UNSET, Unknown, Value, just, union
from prefixlint.analyzer.values.frames import Arguments
from prefixlint.analyzer.values.inspect import elements, origins_of


def call(m: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    node, method, named = arguments.node, callee.name.rpartition(".")[2], arguments.named
    if method not in ("put_item", "get_item", "query") or not named.keys() & {"Item", "Key", "KeyConditionExpression"}:
        return None
    table = "dynamodb:" + stores.key_from(origins_of(callee.settings.get("Table", named.get("TableName", UNSET))))
    if method == "put_item":
        return stores.add_row(m, table, named["Item"], node)
    if method == "query":
        is_backward = named.get("ScanIndexForward", UNSET).constant is False
        limit = node.keyword("Limit") if is_backward else None
        return just(m.record(node, Items=just(stores.rows(m, table, node, is_backward, limit))))
    found = stores.rows(m, table, node)
    newest = union(item.value for item in elements(found.payload or UNSET)[-1:])
    return just(m.record(node, Item=newest) if newest.atoms else m.unknown(node, found.origins))
