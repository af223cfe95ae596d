"""Reads a reply's text from its first text block, rather than from its first block."""

import re

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import arguments, syntax
from prefixlint.fixes.edit.containers import fits
from prefixlint.fixes.edit.editor import Editor
from prefixlint.fixes.edit.plan import Plan
from prefixlint.fixes.edit.style import starts_line
from prefixlint.fixes.edit.syntax import expect, need, where
from prefixlint.fixes.job import Job

HELPER = '''def $name(blocks):
    """The first text of a reply, which may begin with thinking."""
    return [$text for block in blocks if $type == "text"][0]'''
CATCHES_OTHER_KIND = re.compile(r"except[^:]*\b(Attribute|Key)Error")
MOCKS = "A test that replaces the request must give its blocks a `type`."


def fix(job: Job) -> Plan:
    editor, project = job.editor, job.editor.project
    blocks, read = expect(job.node, ir.Subscript).owner, job.node.parent
    assert read
    handlers = (
        kid
        for outer in read.ancestors()
        if isinstance(outer, ir.Try)
        for kid in outer.kids
        if isinstance(kid, ir.Handler)
    )
    need(
        not any(CATCHES_OTHER_KIND.match(handler.code) for handler in handlers),
        "a handler counts on a first block with no text",
    )
    # Each form ends in `[0]`, so that a reply with no text still raises `IndexError`.
    if isinstance(read, ir.Assign):
        block, kind = editor.name("item", read), "$block.type" if _reads_attribute(read) else '$block["type"]'
        template = f'[$block for $block in $blocks if {kind} == "text"][0]'
        editor.replace(job.node, template, block=block, blocks=blocks.code)
    else:
        _pick(job, read, blocks)
    is_mocked = any(arguments.MOCKED.search(project.files[path]) for path in project.program_of(read.source.path))
    return job.finish("Read the text blocks by type", MOCKS if is_mocked else "")


def _reads_attribute(assignment: ir.Assign) -> bool:
    """Whether the assigned block is read as `.text` rather than `["text"]`.

    Declines on any other use, since the code may then expect another kind of block.
    """
    name = assignment.target
    uses = [use.parent for use in syntax.mentions(assignment.scope, name.text) if use is not name and use.parent]
    for use in uses:
        need(
            (use.key.text if isinstance(use, ir.Subscript) else use.text) == "text",
            f"{where(use)} takes it for another block",
        )
    return all(isinstance(use, ir.Attribute) for use in uses)


def _pick(job: Job, read: Node, blocks: Node) -> None:
    """Selects the first text block: inline if this is the file's only such read and fits, or else by a helper."""
    editor = job.editor
    need(
        not isinstance(read.statement, (ir.Assign, ir.AugAssign)) or read.statement.target is not read,
        f"{where(read)} is set",
    )
    text, kind = ("block.text", "block.type") if isinstance(read, ir.Attribute) else ('block["text"]', 'block["type"]')
    inline = f'[{text} for block in $blocks if {kind} == "text"][0]'
    is_alone = read.source.text.count(read.code[len(blocks.code) :]) == 1 and "def _text_of" not in read.source.text
    if (
        is_alone
        and "\n" not in read.code
        and not read.inside(ir.FString)
        and "block" not in syntax.names(blocks)
        and fits(read, inline + blocks.code)
    ):
        editor.replace(read, inline, blocks=blocks.code)
    else:
        helper = editor.define("_text_of", HELPER.replace("$text", text).replace("$type", kind), read)
        _call(editor, helper, read, blocks)


def _call(editor: Editor, helper: str, read: Node, blocks: Node) -> None:
    """Replaces the read with a call to the helper. A parenthesized chain keeps its parentheses and line breaks."""
    if read.start < blocks.start and starts_line(blocks) and read.code.endswith(")"):
        editor.splice(read, read.start, read.start, helper)
        editor.splice(read, blocks.end, read.start + len(read.code[:-1].rstrip()), "")
    else:
        editor.replace(read, "$helper($blocks)", helper=helper, blocks=blocks.code)
