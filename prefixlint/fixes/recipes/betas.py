"""Fixes that only add to a request's settings."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.fixes.edit import arguments, syntax
from prefixlint.fixes.edit.plan import Plan
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job

BINDING = '"block_binding": {"prefix_mismatch_behavior": "error"}'


def merge_beta(job: Job) -> Plan:
    features = sorted({feature for edit in job.edits for feature in edit.request.missing_features})
    arguments.add_beta(job.editor, [job.edit.request], *features)
    return job.finish("Add the beta", "Turns on the beta that the request already relies on.")


def set_binding(job: Job) -> Plan:
    request = job.edit.request
    need(
        not any(conversation.edits for conversation in job.conversations),
        "that would enforce the check on a conversation with edits; fix those first",
    )
    thinking = arguments.given(request, "thinking")
    if thinking is None:
        job.editor.add(request.node, f'thinking={{"type": "adaptive", {BINDING}}}')
    else:
        kind = syntax.entry(thinking, "type")
        need(
            isinstance(thinking, ir.Dict) and kind and kind.text == "adaptive",
            f"{where(thinking)} is not plain adaptive thinking",
        )
        job.editor.add(thinking, BINDING)
    arguments.add_beta(job.editor, [request], "block_binding")
    changes = "Relies on a beta; an edit that the API lets through today then gets a 400."
    return job.finish('Set `prefix_mismatch_behavior` to "error"', changes)
