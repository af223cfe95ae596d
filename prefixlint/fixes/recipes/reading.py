"""A reply's text is read from its text blocks."""

from prefixlint.analyzer.syntax.node import Node
from prefixlint.fixes.edit import arguments, syntax
from prefixlint.fixes.edit.containers import fits
from prefixlint.fixes.edit.plan import Plan
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job

HELPER = '''def $name(blocks):
    """The text of a reply, which may begin with thinking."""
    return "".join($text for block in blocks if $type == "text")'''
MOCKS = "A test that replaces the request must give its blocks a `type`."


def fix(job: Job) -> Plan:
    editor, project = job.editor, job.editor.project
    blocks, read = job.node.owner, job.node.parent
    assert read
    if read.kind == "assign":
        block, kind = editor.name("item", read), "$block.type" if "." in _first_read(read) else '$block["type"]'
        template = f'next($block for $block in $blocks if {kind} == "text")'
        editor.replace(job.node, template, block=block, blocks=blocks.code)
    else:
        _join(job, read, blocks)
    is_mocked = any(arguments.MOCKED.search(project.files[path]) for path in project.program_of(read.source.path))
    return job.finish("Read the text blocks by type", MOCKS if is_mocked else "")


def _first_read(assignment: Node) -> str:
    uses = (one for one in syntax.mentions(assignment.scope, assignment.target.text) if one.start > assignment.end)
    return next((one.parent.code for one in uses if one.parent and "text" in one.parent.code), ".")


def _join(job: Job, read: Node, blocks: Node) -> None:
    """Inline if it is the file's only such place and fits its line. Otherwise all places share a helper."""
    editor = job.editor
    need(read.statement.kind not in ("assign", "augment") or read.statement.target is not read, f"{where(read)} is set")
    text, kind = ("block.text", "block.type") if read.kind == "attr" else ('block["text"]', 'block["type"]')
    inline = f'"".join({text} for block in $blocks if {kind} == "text")'
    is_alone = read.source.text.count(read.code[len(blocks.code) :]) == 1 and "def _text_of" not in read.source.text
    if (
        is_alone
        and not read.inside("fstring")
        and "block" not in syntax.names(blocks)
        and fits(read, inline + blocks.code)
    ):
        editor.replace(read, inline, blocks=blocks.code)
    else:
        helper = editor.define("_text_of", HELPER.replace("$text", text).replace("$type", kind), read)
        editor.replace(read, "$helper($blocks)", helper=helper, blocks=blocks.code)
