"""Finds a request's arguments, and adds betas and context edits to it."""

import re
from collections.abc import Iterable

from prefixlint.analyzer.contract.models import betas_for
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.libraries.catalog.patterns import SDK_METHODS
from prefixlint.analyzer.locator.recovery import wrapper_of
from prefixlint.analyzer.model import Request, per_site
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.containers import MAX_LINE
from prefixlint.fixes.edit.editor import Editor
from prefixlint.fixes.edit.plan import Declined
from prefixlint.fixes.edit.style import indent_of
from prefixlint.fixes.edit.syntax import need, where

REPLY_CLASSES = re.compile(
    rb"anthropic\.types(?:\.(?!beta)\w+)?"
    rb"(?:\.| import (?:\([^)]*|[^\n]*)\b)(?!Beta)(?:\w*Block|\w*Event|Message|Usage)\b"
)
MOCKED = re.compile(
    rb"messages\.(?:create|stream)(?:[\"']|\.return_value|\.side_effect| = )|messages, [\"'](?:create|stream)"
)


def argument(call: Node, name: str) -> Node | None:
    """The value of a keyword argument, or of a `**` dict's entry that is set once in the same function."""
    if found := call.keyword(name):
        return found
    for spread in (kid.value for kid in call.kids if isinstance(kid, ir.DoubleStar)):
        mapping = syntax.definition(spread) or spread
        stores = (node for node in syntax.function_of(call).walk() if isinstance(node, ir.Assign))
        later = [
            store.value for store in stores if re.fullmatch(rf"{re.escape(spread.code)}\[.{name}.\]", store.target.code)
        ]
        options = [*filter(None, [syntax.entry(mapping, name)]), *later]
        if len(options) == 1:
            return options[0]
    return None


def given(request: Request, name: str) -> Node | None:
    """The argument's value, or None if it is certainly not passed. Declines if it may be set elsewhere."""
    found = argument(request.node, name)
    need(found or not {name, "**"} & request.arguments, f"`{name}` of {where(request.node)} is set out of sight")
    return found


def add_beta(editor: Editor, requests: Iterable[Request], *features: str, goes_beta: bool = False) -> None:
    """Adds the betas that the features need, through the header or `betas=`, whichever takes precedence."""
    for request in per_site(requests):
        need(request.method != "batch", "a batch takes its betas for all items at once")
        wanted = [betas_for(feature)[0] for feature in features if request.betas.names.isdisjoint(betas_for(feature))]
        if wanted:
            _add_names(editor, request, list(dict.fromkeys(wanted)), goes_beta or _is_beta(request))


def _add_names(editor: Editor, request: Request, wanted: list[str], takes_betas: bool) -> None:
    headers = given(request, "extra_headers")
    if headers and not isinstance(headers, ir.Dict):
        raise Declined(f"{where(headers)} may set the beta header")
    quoted = ", ".join(f'"{name}"' for name in wanted)
    if header := headers and syntax.entry(headers, "anthropic-beta"):
        if isinstance(header, ir.Str):
            editor.replace(header, '"$value"', value=",".join([header.text, *wanted]))
        else:
            editor.replace(header, f'$old + ",{",".join(wanted)}"', old=syntax.operand(header))
    elif betas := given(request, "betas"):
        if isinstance(betas, ir.List):
            editor.add(betas, quoted)
        else:
            old = syntax.operand(betas) if request.betas.built else f"({syntax.operand(betas)} or [])"
            editor.replace(betas, f"[*$old, {quoted}]", old=old)
    elif takes_betas:
        defaults = "".join(f'"{name}", ' for name in _client_betas(editor, request))
        editor.add(request.node, f"betas=[{defaults}{quoted}]")
    else:
        # Use the header, since `client.beta` would return other reply classes and bypass wrappers and mocks.
        entry = f'"anthropic-beta": "{",".join([*_client_betas(editor, request), *wanted])}"'
        editor.add(headers or request.node, entry if headers else f"extra_headers={{{entry}}}")


def _is_beta(request: Request) -> bool:
    return any(isinstance(node, ir.Attribute) and node.text == "beta" for node in request.node.first.walk())


def _client_betas(editor: Editor, request: Request) -> tuple[str, ...]:
    """The client's default betas, which must be repeated because `betas=` replaces the client's header."""
    if request.betas.defaults is not None:
        need(all(re.fullmatch(r"[\w.-]+", name) for name in request.betas.defaults), "the client's betas are unusual")
        return request.betas.defaults
    sets_headers = editor.project.files.matching(b"default_headers")
    need(not sets_headers, "the client may set a beta header of its own, which `betas=` would replace")
    return ()


def use_beta_method(editor: Editor, request: Request) -> None:
    given = (kid.last if wrapper_of(kid) else kid for kid in request.node.kids)
    methods = (kid for kid in given if isinstance(kid, ir.Attribute) and kid.text in SDK_METHODS)
    resources = [
        node
        for method in methods
        for node in method.walk()
        if isinstance(node, ir.Attribute) and node.text == "messages"
    ]
    need(resources, f"{where(request.node)} is reached through an alias, which may not be the beta client")
    resource = resources[0]
    if ".beta." not in resource.code:
        project = editor.project
        need(request.has_own_client, f"{where(resource)} is not known to be the SDK's own client, with a `beta`")
        program = [project.files[path] for path in project.program_of(resource.source.path)]
        need(not any(map(REPLY_CLASSES.search, program)), "the code names the SDK's non-beta reply classes")
        need(
            not any(map(MOCKED.search, program)), "a test replaces `messages.create`, and a beta call would pass it by"
        )
        start = resource.end - len("messages")
        editor.splice(resource, start, start, "beta.")


def add_context_edit(editor: Editor, requests: Iterable[Request], kind: str, template: str) -> None:
    """Adds a `context_management` edit to each request.

    Compaction also moves the call to the beta client, which alone can read and replay a compaction block.
    """
    goes_beta = kind.startswith("compact")
    for request in per_site(requests):
        if kind in request.features:
            continue
        need("compaction" not in request.features, "on-demand compaction cannot be combined with context management")
        add_beta(editor, [request], kind, goes_beta=goes_beta)
        if goes_beta:
            use_beta_method(editor, request)
        body = given(request, "extra_body")
        if body and not isinstance(body, ir.Dict):
            is_named = any("context_management" in call.source.text for call in (request.node, *request.stack))
            need(not is_named and (goes_beta or _is_beta(request)), "`extra_body` may set `context_management`")
        existing = given(request, "context_management") or (body and syntax.entry(body, "context_management"))
        if existing and (edits := syntax.entry(existing, "edits")) and isinstance(edits, ir.List):
            editor.add(edits, template)
        elif existing:
            raise Declined(f"{where(existing)} already sets `context_management`, in a way that cannot be added to")
        elif goes_beta or _is_beta(request):
            editor.add(request.node, "context_management=" + _edits(request, template, 1))
        elif body:
            editor.add(body, '"context_management": ' + _edits(request, template, 2))
        else:
            entry = '"context_management": ' + _edits(request, template, 2).replace("\n", "\n    ")
            editor.add(request.node, "extra_body={\n    " + entry + "\n}")


def _edits(request: Request, template: str, depth: int) -> str:
    template = template.replace("\n", "\n        ")
    is_tight = len(indent_of(request.node) + "    " * depth + '    "edits": []' + template) > MAX_LINE
    return '{\n    "edits": [' + (f"\n        {template}\n    " if is_tight else template) + "]\n}"
