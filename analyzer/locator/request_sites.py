"""The names and attributes at which a trace may find a request: calls, and references as in `to_thread(create)`.

This errs toward too many, since only a trace knows what a framework's `invoke` or `run` is called on.
"""

import ast

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.module import Module
from prefixlint.analyzer.frontend.facts.tree import module_of, parent
from prefixlint.analyzer.frontend.facts.types import is_self
from prefixlint.analyzer.libraries.catalog.patterns import SDK_METHODS, SDK_RESOURCES
from prefixlint.analyzer.locator.request_files import RequestMethods

Reference = ast.Name | ast.Attribute
AGENT_PACKAGES = ("lang", "strands", "google.adk")


def request_sites(module: Module, sought: RequestMethods) -> list[Reference]:
    found: list[Reference] = []
    for method in sorted(sought.methods):
        is_library = method in sought.of_libraries
        references = [*module.attributes.get(method, ()), *(_names_for(method, module) if is_library else ())]
        found += [
            reference
            for reference in sorted(references, key=tree.start)
            if _is_sdk_site(reference) or (is_library and _is_library_site(reference, method))
        ]
    return found


def _names_for(function: str, module: Module) -> list[ast.Name]:
    """The uses of an imported function or a declared wrapper, also under another name."""
    aliases = [alias for alias, origins in module.imports.items() if origins[0].member == function]
    return [name for alias in dict.fromkeys([function, *aliases]) for name in module.names.get(alias, ())]


def _is_sdk_site(site: Reference) -> bool:
    holder = parent(site)
    if not isinstance(site, ast.Attribute) or site.attr not in SDK_METHODS:
        return False
    owner, path = site.value, {inner.attr for inner in tree.within(site.value, ast.Attribute)}
    is_replaced = isinstance(holder, ast.Attribute) or tree.is_stored(site)  # As a test does when it mocks the method.
    if is_replaced or path & {"completions", "responses"}:
        return False
    if isinstance(owner, ast.Attribute) and owner.attr in SDK_RESOURCES:
        return "messages" in path
    # A resource that is kept under another name.
    is_alias = isinstance(owner, ast.Name) or (isinstance(owner, ast.Attribute) and is_self(owner.value))
    return is_alias and isinstance(holder, ast.Call) and _may_pass(holder, "messages")


def _is_library_site(site: Reference, method: str) -> bool:
    call, module = parent(site), module_of(site)
    if not isinstance(call, ast.Call) or (method in ("post", "Request") and _posts_elsewhere(call)):
        return False
    is_called, owner = call.func is site, site.value if isinstance(site, ast.Attribute) else None
    is_imported = bool(_imported_from(site))
    if method == "request" or (method == "stream" and not module.has("invoke") and "POST" in module.source.text):
        return is_called and list(map(tree.text_of, call.args[:1])) == ["POST"]
    if method in ("create", "parse"):
        return isinstance(owner, ast.Attribute) and owner.attr == "completions"
    if method == "compile":
        return bool(owner) and is_called and module.has("StateGraph") and tree.last_name(owner) != "re"
    if method.endswith(("Agent", "_agent")):
        return is_called and _imported_from(owner or site).startswith(AGENT_PACKAGES)
    if method == "iter":
        return bool(owner) and is_called
    if method.endswith("messages"):
        return is_imported or (is_called and tree.entry(call, "model") is not None)
    if method.endswith("completion") and (not owner or is_called):
        # A project's own wrapper often has the same name, and is not told the model.
        return bool(_imported_from(owner) or _may_pass(call, "model")) if owner else is_imported
    return is_called or bool(owner) or is_imported


def _may_pass(call: ast.Call, keyword: str) -> bool:
    return any(given.arg in (None, keyword) for given in call.keywords)


def _imported_from(node: ast.expr) -> str:
    origins = module_of(node).imports.get(node.id) if isinstance(node, ast.Name) else None
    return origins[0].module if origins else ""


def _posts_elsewhere(call: ast.Call) -> bool:
    url = tree.entry(call, "url") or next(iter(call.args), None)
    end = (
        url.right
        if isinstance(url, ast.BinOp)
        else url.values[-1]
        if isinstance(url, ast.JoinedStr) and url.values
        else url
    )
    text = tree.text_of(end)
    return text is not None and "messages" not in text
