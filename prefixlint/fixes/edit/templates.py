"""Splits the expression that builds a prompt into the sentences that stay and those that change."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from string import Formatter

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.editor import Editor
from prefixlint.fixes.edit.plan import Declined
from prefixlint.fixes.edit.style import indent_of
from prefixlint.fixes.edit.syntax import expect, need, where

Changes = Callable[[Node], bool]
BOUNDARY = re.compile(r"(?<=[.!?])[ ]+(?=[^\sa-z])|[ ]*\n\s*")
OPENS_SENTENCE = re.compile(r" +(?=[A-Z])")
HEADING = re.compile(r"(:|<\w[^<>/]*>|(^|\n)#[^\n]*)\s*$")
PERCENT = re.compile(r"%%|%[sd]|%(?:\.\d+)?f")


@dataclass(frozen=True)
class Piece:
    """A part of a prompt: literal text, or a value that is an f-string `field` or else an operand of `+`."""

    text: str = ""
    value: Node | None = None
    field: str = ""
    placeholder: str = ""
    """The value's placeholder in a `format` or `%` template."""


def split(editor: Editor, node: Node, changes: Changes) -> tuple[str, list[Node]]:
    """Rewrites `node` to keep only its constant part. Returns code for the changing part, and the values it uses."""
    need(not any(isinstance(inner, ir.NamedExpr) for inner in node.walk()), f"{where(node)} assigns as it goes")
    items = node if isinstance(node, ir.List) else node.last if _is_join(node) else None
    if items:
        return _split_items(editor, items, changes)
    template = _named_template(node)
    sentences = list(_sentences(list(_pieces(node))))
    moving = [sentence for sentence in sentences if any(piece.value and changes(piece.value) for piece in sentence)]
    need(moving, f"the changing part of {where(node)} is added elsewhere")
    rest = [piece for sentence in sentences if not any(sentence is other for other in moving) for piece in sentence]
    staying = _trimmed(rest or _lead_in(node, sentences[0][0]))
    moved = _trimmed([piece for sentence in moving for piece in sentence])
    need(not _has_comment(node), f"{where(node)} has comments inside it")
    if template:
        _rewrite_template(editor, node, template, staying)
    else:
        editor.splice(node, node.start, node.end, _render(editor, node, staying))
    return _render(editor, node, moved, is_short=True), [piece.value for piece in moved if piece.value]


def whole(editor: Editor, node: Node) -> str:
    """Code for a piece of a prompt as a message of its own, without the blank lines that set it off."""
    if not isinstance(node, ir.FString) or _has_comment(node):
        return node.code
    first, *rest = _pieces(node)
    return _render(editor, node, _trimmed([replace(first, text=first.text.lstrip()), *rest]), is_short=True)


def _lead_in(node: Node, first: Piece) -> list[Piece]:
    """The lead-in of a prompt that only introduces the changing text, as a sentence that can stay in `system`."""
    text = first.text.rstrip()
    need(text.endswith(":") and len(text.split()) > 3, f"{where(node)} has no sentence that stays the same")
    return [Piece(text.removesuffix(":") + ".")]


def _is_join(node: Node) -> bool:
    return isinstance(node, ir.Call) and node.callee.text == "join" and list(map(type, node.arguments)) == [ir.List]


def _split_items(editor: Editor, items: Node, changes: Changes) -> tuple[str, list[Node]]:
    moving = [item for item in items.kids if changes(item)]
    need(len(moving) == 1, f"the changing part of {where(items)} is not one item")
    text = syntax.entry(moving[0], "text") or moving[0]
    need(not isinstance(text, ir.Dict) and not isinstance(text, ir.Star), f"{where(text)} is not plain text")
    if len(items.kids) == 1 or syntax.entry(moving[0], "cache_control"):
        return split(editor, text, changes)
    need(items.parent and (_is_join(items.parent) or text is not moving[0]), f"{where(text)} is not a text block")
    editor.drop(moving[0])
    return text.code, [text]


def _has_comment(node: Node) -> bool:
    return any(
        line.lstrip().startswith("#") or re.search("[\"']  # ", line) for line in node.code.splitlines()[1:]
    ) and node.code[-3:] not in ('"""', "'''")


def _formatted(node: Node) -> Node | None:
    """The template of `t.format(...)` or `t % ...`."""
    if isinstance(node, ir.Call) and isinstance(node.callee, ir.Attribute) and node.callee.text == "format":
        return syntax.receiver(node)
    return node.left if node.text == "Modulo" and isinstance(node, ir.BinOp) and len(node.kids) == 2 else None


def _named_template(node: Node) -> Node | None:
    name = _formatted(node)
    if not name or isinstance(name, ir.Str):
        return None
    literal = syntax.definition(name)
    need(isinstance(literal, ir.Str), f"the template {where(name)} is not written out in this file")
    need(len(list(syntax.mentions(node.root, name.text))) == 2, f"the template {where(name)} has other uses")
    return literal


def _pieces(node: Node) -> Iterator[Piece]:
    template = _formatted(node)
    if isinstance(node, ir.Str):
        yield Piece(node.text)
    elif isinstance(node, ir.FormattedValue):
        yield Piece(value=node.value, field=node.code)
    elif isinstance(node, ir.FString) or (isinstance(node, ir.BinOp) and node.text == "Add"):
        for kid in node.kids:
            is_named = (inner := _formatted(kid)) and not isinstance(inner, ir.Str)
            yield from [Piece(value=kid)] if is_named else _pieces(kid)
    elif template:
        text = (_named_template(node) or template).text
        yield from (
            _format_pieces(node, text) if isinstance(node, ir.Call) else _percent_pieces(expect(node, ir.BinOp), text)
        )
    else:
        yield Piece(value=node)


def _format_pieces(call: ir.Call, template: str) -> Iterator[Piece]:
    positional = iter([kid for kid in call.arguments if not isinstance(kid, (ir.Keyword, ir.DoubleStar, ir.Star))])
    try:
        parts = list(Formatter().parse(template))
    except ValueError as error:
        raise Declined(f"{where(call)}: {error}") from error
    for text, name, specification, conversion in parts:
        yield Piece(text)
        if name is not None:
            value = call.keyword(name) if name else next(positional, None)
            if not value:
                raise Declined(f"`{{{name}}}` is not a plain argument of {where(call)}")
            rest = (f"!{conversion}" if conversion else "") + (f":{specification}" if specification else "")
            yield Piece(value=value, field=f"{{{syntax.operand(value)}{rest}}}", placeholder=f"{{{name}{rest}}}")


def _percent_pieces(node: ir.BinOp, template: str) -> Iterator[Piece]:
    values = list(node.right.kids if isinstance(node.right, ir.Tuple) else [node.right])
    marks = PERCENT.findall(template)
    need(
        "%" not in PERCENT.sub("", template) and len(values) == sum(mark != "%%" for mark in marks),
        f"{where(node)} is not plain `%s`",
    )
    for text, mark in zip(PERCENT.split(template), [*marks, ""], strict=True):
        yield Piece(text + "%" * (mark == "%%"))
        if mark not in ("", "%%"):
            value = values.pop(0)
            is_whole = mark != "%d" or isinstance(value, ir.Number) or value.code.startswith(("len(", "int("))
            field = syntax.operand(value) if is_whole else f"int({value.code})"
            form = f":{mark[1:]}" if mark.endswith("f") else ""
            yield Piece(value=value, field=f"{{{field}{form}}}", placeholder=mark)


def _sentences(pieces: list[Piece]) -> Iterator[list[Piece]]:
    """Groups pieces into sentences. A heading or opening tag joins what follows, a closing tag what precedes."""
    current: list[Piece] = []
    for piece in _merged(pieces):
        start = 0
        if (
            current
            and current[-1].value
            and (lead := OPENS_SENTENCE.match(piece.text))
            and _is_sentence(current[-1].value)
        ):
            yield [*current, Piece(lead[0])]
            current, piece = [], Piece(piece.text[lead.end() :])
        for gap in BOUNDARY.finditer(piece.text):
            if not HEADING.search(piece.text[: gap.start()]) and not piece.text.startswith("</", gap.end()):
                yield [*current, Piece(piece.text[start : gap.end()])]
                current, start = [], gap.end()
        if piece.value and current and current[-1].text.endswith((". ", "! ", "? ")):
            yield current
            current = []
        current += [replace(piece, text=piece.text[start:])] if piece.value or piece.text[start:] else []
    if current:
        yield current


def _is_sentence(value: Node) -> bool:
    """Whether a value may end a sentence: a constant that does, or an operand whose text is unknown."""
    literal = syntax.definition(value)
    if isinstance(literal, ir.Str):
        return literal.text.rstrip()[-1:] in ".!?"
    return (
        not (isinstance(value.parent, ir.FormattedValue))
        and value.parent is not None
        and isinstance(value.parent, ir.BinOp)
    )


def _merged(pieces: list[Piece]) -> list[Piece]:
    merged: list[Piece] = []
    for piece in pieces:
        if merged and not piece.value and not merged[-1].value:
            merged[-1] = Piece(merged[-1].text + piece.text)
        elif piece.value or piece.text:
            merged.append(piece)
    return merged


def _trimmed(pieces: list[Piece]) -> list[Piece]:
    merged = _merged(pieces)
    if not merged[-1].value:
        merged[-1] = Piece(merged[-1].text.rstrip())
    return _merged(merged)


def _rewrite_template(editor: Editor, node: Node, literal: Node, staying: list[Piece]) -> None:
    kept = [piece.value for piece in staying if piece.value]
    escape = (lambda text: re.sub("[{}]" if isinstance(node, ir.Call) else "%", r"\g<0>\g<0>", text)) if kept else str
    text = "".join(piece.placeholder or escape(piece.text) for piece in staying)
    editor.splice(literal, literal.start, literal.end, _render(editor, literal, [Piece(text)]))
    name = (_formatted(node) or node).code
    if not kept:
        editor.replace(node, "$name", name=name)
    elif isinstance(node, ir.Call):
        arguments = dict.fromkeys(
            value.parent.code if isinstance(value.parent, ir.Keyword) else value.code for value in kept
        )
        editor.replace(node, "$name.format($given)", name=name, given=", ".join(arguments))
    else:
        editor.replace(node, "$name % ($given,)", name=name, given=", ".join(value.code for value in kept))


def _render(editor: Editor, node: Node, pieces: list[Piece], is_short: bool = False) -> str:
    if len(pieces) == 1 and pieces[0].value and isinstance(pieces[0].value, ir.Name) and _is_text(pieces[0].value):
        return pieces[0].value.code
    operands: list[str] = []
    run: list[Piece] = []
    for piece in [*pieces, None]:
        if piece and (piece.field or not piece.value):
            run.append(piece)
            continue
        operands += [_literal(editor, node, run, is_short)] if run else []
        operands += [syntax.operand(piece.value)] if piece and piece.value else []
        run = []
    return " + ".join(operands)


def _is_text(name: Node) -> bool:
    return bool((value := syntax.definition(name)) and isinstance(value, ir.Str))


def _literal(editor: Editor, node: Node, run: list[Piece], is_short: bool) -> str:
    style, fields = editor.style(node), "".join(piece.field for piece in run)
    quote = next((mark for mark in (style.quote, '"', "'") if mark not in fields), None)
    if quote is None or "\\" in fields or "\n" in fields:
        raise Declined(f"a value in {where(node)} cannot go into an f-string")
    was_triple = any(
        string.code.endswith(('"""', "'''")) for string in node.walk() if isinstance(string, (ir.Str, ir.FString))
    )
    is_triple = was_triple and not is_short and any("\n" in piece.text for piece in run)

    def escaped(text: str) -> str:
        text = "".join(
            char if char == "\n" or (char.isprintable() and char != "\\") else repr(char)[1:-1] for char in text
        )
        text = re.sub(f"{quote}(?={quote}|$)" if is_triple else quote, r"\\\g<0>", text)
        return re.sub("[{}]", r"\g<0>\g<0>", text) if fields else text

    body = "".join(piece.field or escaped(piece.text) for piece in run)
    if is_triple:
        return "f" * bool(fields) + quote * 3 + body.replace("\n", style.newline) + quote * 3
    lines = re.findall(r"[^\n]*\n+|[^\n]+", body) if len(body) > 90 else [body]
    parts = [
        "f" * bool(fields and "{" in line or fields and "}" in line) + quote + line.replace("\n", "\\n") + quote
        for line in lines
    ]
    inner = style.newline + indent_of(node) + style.step
    return parts[0] if len(parts) == 1 else f"({inner}{inner.join(parts)}{style.newline}{indent_of(node)})"
