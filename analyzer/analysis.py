"""The analyzer's entry point: from one program to its conversations and the edits in them."""

from collections.abc import Mapping

from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.locator.request_files import (
    files_handing_messages,
    files_with_unmodelled_library,
    request_files,
)
from prefixlint.analyzer.model import Analysis


def analyze(
    project: Project, focus: set[str], wrappers: Mapping[str, Mapping[str, str | int]], target_model: str | None
) -> Analysis:
    """Finds every conversation that the files in `focus` can take part in."""
    among = project.connected(focus)
    files = request_files(project, wrappers, among)
    if not (files or files_handing_messages(project, among) or files_with_unmodelled_library(project, among)):
        return Analysis()
    # Most programs make no request, and importing the rest takes longer than finding that out.
    from prefixlint.analyzer.pipeline import locate_and_trace

    return locate_and_trace(project, files, focus, among, wrappers, target_model)
