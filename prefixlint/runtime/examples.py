"""Builds a value that fits a JSON schema, for a tool's input or a structured reply."""

from typing import Any

from prefixlint.analyzer.contract.wire import Json

PLAIN = {"string": "example", "integer": 1, "number": 1, "boolean": False, "null": None}
MAX_DEPTH = 8


def example(schema: Any, root: Json | None = None, depth: int = 0) -> Any:
    if not isinstance(schema, dict) or depth > MAX_DEPTH:
        return None
    root = root or schema
    if "$ref" in schema:
        return example(root.get("$defs", {}).get(schema["$ref"].rpartition("/")[2]), root, depth + 1)
    if "const" in schema or schema.get("enum"):
        return schema["const"] if "const" in schema else schema["enum"][0]
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return example(options[0], root, depth + 1)
    kind = schema.get("type", "object" if depth == 0 else "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        fields = schema.get("properties", {})
        return {name: example(fields.get(name), root, depth + 1) for name in schema.get("required", ())}
    if kind == "array":
        return [example(schema.get("items", {}), root, depth + 1)] * min(max(schema.get("minItems", 1), 1), 20)
    return schema.get("minimum", PLAIN.get(kind))
