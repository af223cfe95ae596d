"""Replaces a thinking budget, or `disabled`, with adaptive thinking for a model that refuses it."""

import re
from collections.abc import Sequence

from prefixlint.analyzer.contract import refusals
from prefixlint.analyzer.contract.models import MODEL_ID
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import Refused
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.containers import fits
from prefixlint.fixes.edit.editor import Editor
from prefixlint.fixes.edit.plan import Plan
from prefixlint.fixes.edit.syntax import need, where

KINDS = (refusals.BUDGET, refusals.DISABLED)
READS_SETTING = re.compile(
    rb"""(?:\[|get\(|pop\()["']budget_tokens["']|\{budget_tokens|[=!]= ?["'](?:enabled|disabled)["']"""
)
CHANGES = (
    "The model then decides how much to think. That "
    "changes cost, needs room in `max_tokens`, and may put thinking first in a reply."
)


def fix(editor: Editor, cases: Sequence[Refused]) -> Plan:
    setting, target = cases[0].node, cases[0].model.id
    need(
        isinstance(setting, ir.Dict) and all(isinstance(pair, ir.Pair) for pair in setting.kids),
        f"{where(setting)} is no plain dict",
    )
    need(not any(map(_has_effect, setting.walk())), f"{where(setting)} also does something else")
    is_handed_on = any(setting.statement is not case.request.statement for case in cases)
    paths = {path for case in cases for path in case.paths if is_handed_on}
    need(not any(READS_SETTING.search(editor.project.files[path]) for path in paths), "other code reads this setting")
    kept = "".join(f", {pair.code}" for pair in setting.kids if pair.first.text not in ("type", "budget_tokens"))
    if all(case.has_one_model for case in cases):
        editor.replace(setting, '{"type": "adaptive"$kept}', kept=kept)
        return editor.finish("Use adaptive thinking", CHANGES)
    name = match[0] if (match := MODEL_ID.search(target)) else target
    parts = {"kept": kept, "old": setting.code, "model": _model(editor, cases)}
    template = f'{{"type": "adaptive"$kept}} if "{name}" in $model else $old'
    if not fits(setting, template + parts["model"] + setting.code) and "\n" not in setting.code:
        template = f'(\n    {{"type": "adaptive"$kept}}\n    if "{name}" in $model\n    else $old\n)'
    elif setting.parent and not isinstance(setting.parent, (ir.Keyword, ir.Pair, ir.Assign, ir.AnnAssign, ir.Return)):
        template = f"({template})"
    editor.replace(setting, template, **parts)
    return editor.finish(f"Use adaptive thinking for {name}", f"{CHANGES} Any other model gets what it got.")


def _has_effect(node: Node) -> bool:
    is_unknown_call = isinstance(node, ir.Call) and node.callee.text not in (
        "min",
        "max",
        "int",
        "round",
        "get",
        "getenv",
    )
    return is_unknown_call or isinstance(node, (ir.NamedExpr, ir.Await))


def _model(editor: Editor, cases: Sequence[Refused]) -> str:
    """Code for the request's model. A string literal is moved into a variable, so that it is not duplicated."""
    source, key = cases[0].model_code, cases[0].model_key
    is_shared = len({(case.model_code and case.model_code.code, case.model_key) for case in cases}) == 1
    need(source and is_shared, f"the model is not known at {where(cases[0].node)}, and an older one needs this setting")
    assert source
    if isinstance(source, ir.Str):
        return _hoisted(editor, source)
    return syntax.operand(source) + editor.style(source).write(f'["{key}"]') * bool(key)


def _hoisted(editor: Editor, literal: Node) -> str:
    need(
        literal.scope is literal.statement.scope and not isinstance(literal.statement, ir.FunctionDef),
        f"{where(literal)} cannot be named",
    )
    name = editor.name("model", literal)
    editor.before(literal.statement, "$name = $literal", name=name, literal=literal.code)
    editor.replace(literal, "$name", name=name)
    return name
