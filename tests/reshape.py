"""Rewrites of a program that keep its behaviour. Each takes its tree, and the other modules that go with it."""

import ast
import builtins

PROVIDER = """
class Provider:
    def complete(self, **request):
        raise NotImplementedError


class Claude(Provider):
    def __init__(self, client):
        self.client = client

    def complete(self, **request):
        return self.client.messages.create(**request)


def make_provider(client):
    return Claude(client)
"""
HELPER = "def send_request(client, **request):\n    return client.messages.create(**request)\n"
ENVELOPE = """
import dataclasses


@dataclasses.dataclass
class Envelope:
    turns: list

    def to_api(self):
        return [{"role": turn["role"], "content": turn["content"]} for turn in self.turns]
"""


def requests(tree):
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if any(keyword.arg == "messages" for keyword in call.keywords) and _is_request(call)]


def _is_request(call):
    return ast.unparse(call.func).endswith(("messages.create", "send_request", ".complete"))


def _direct(tree):
    return [call for call in requests(tree) if ast.unparse(call.func).endswith("client.messages.create")]


def _statement_with(tree, call):
    """Its block, and its place there."""
    for node in reversed(list(ast.walk(tree))):
        for block in (getattr(node, name, None) for name in ("body", "orelse")):
            for at, statement in enumerate(block if isinstance(block, list) else ()):
                if any(inner is call for inner in ast.walk(statement)):
                    return block, at
    raise AssertionError


def _prepend(tree, code):
    at = 1 if ast.get_docstring(tree) else 0
    tree.body[at:at] = ast.parse(code).body


def _through_helper(tree):
    calls = _direct(tree)
    for call in calls:
        call.args, call.func = [call.func.value.value], ast.Name("send_request")
    return calls


def extract_helper(tree, modules):
    if _through_helper(tree):
        _prepend(tree, HELPER)


def move_to_module(tree, modules):
    if _through_helper(tree):
        modules["transport.py"] = HELPER
        _prepend(tree, "from transport import send_request")


def behind_provider(tree, modules):
    for call in _direct(tree):
        call.func = ast.parse(f"make_provider({ast.unparse(call.func.value.value)}).complete", mode="eval").body
        modules["providers.py"] = PROVIDER
    if "providers.py" in modules:
        _prepend(tree, "from providers import make_provider")


def in_dataclass(tree, modules):
    for keyword in (keyword for call in requests(tree) for keyword in call.keywords if keyword.arg == "messages"):
        keyword.value = ast.parse(f"Envelope({ast.unparse(keyword.value)}).to_api()", mode="eval").body
    modules["envelope.py"] = ENVELOPE
    _prepend(tree, "from envelope import Envelope")


def under_try(tree, modules):
    for call in requests(tree):
        block, at = _statement_with(tree, call)
        (guarded,) = ast.parse("try:\n    pass\nexcept KeyboardInterrupt:\n    raise").body
        guarded.body, block[at] = [block[at]], guarded


def guard_clause(tree, modules):
    for call in requests(tree):
        block, at = _statement_with(tree, call)
        block[at:at] = ast.parse("if os.path.exists('stop'):\n    raise SystemExit").body
    _prepend(tree, "import os")


def padded(tree, modules):
    block, at = _statement_with(tree, (requests(tree) or [tree.body[-1]])[0])
    block[at:at] = ast.parse("".join(f"unused_{n} = {n}\n" for n in range(400))).body


def renamed(tree, modules):
    """Every variable that the program assigns, other than those that are also a parameter, a field or a key."""
    nodes = list(ast.walk(tree))
    kept = {getattr(node, name, None) for node in nodes for name in ("arg", "attr", "name")} | set(dir(builtins))
    stored = {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(getattr(node, "ctx", None), ast.Store)
    }
    names = {name: f"v{at}" for at, name in enumerate(sorted(stored - kept))}
    for node in nodes:
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [names.get(name, name) for name in node.names]


REWRITES = [extract_helper, move_to_module, behind_provider, in_dataclass, under_try, guard_clause, padded, renamed]


def reshape(code, rewrites):
    tree, modules = ast.parse(code), {}
    for rewrite in rewrites:
        rewrite(tree, modules)
    return {"main.py": ast.unparse(ast.fix_missing_locations(tree)) + "\n", **modules}
