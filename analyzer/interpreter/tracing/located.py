"""The judgements of each program: from an earlier run if none of its files has changed, and else made anew."""

import gc
import json
from collections.abc import Mapping

from prefixlint.analyzer.frontend.programs import programs
from prefixlint.analyzer.frontend.project import CLAUDE, Project
from prefixlint.analyzer.index.sites import Sought
from prefixlint.analyzer.interpreter.tracing import packing
from prefixlint.analyzer.model import Judged

WORTH_COLLECTING = 2_000_000
"""The facts about a program are full of cycles. Those about so many bytes are freed before the next is read."""


def judged(
    project: Project, files: Mapping[str, Sought], seeds: set[str], among: set[str], target_model: str | None
) -> Judged:
    found: list[Judged] = []
    garbage = 0
    for paths in sorted(programs(project, seeds), key=len):
        own = {path: one for path, one in files.items() if path in paths}
        if not own and paths.isdisjoint(project.files.matching(CLAUDE)):
            continue
        key = _key(project, paths, own, among, target_model)
        if (recalled := _recalled(project, paths, key)) is not None:
            found.append(recalled)
            continue
        if garbage > WORTH_COLLECTING:
            gc.collect()
            garbage = 0
        made, size = _made(project, paths, own, among & paths, target_model, key)
        found, garbage = [*found, made], garbage + size
    return Judged(sum((part.located for part in found), ()), sum((part.refused for part in found), ()))


def _key(project: Project, paths: frozenset[str], files: Mapping[str, Sought], among: set[str], model: object) -> str:
    sought = [(path, sorted(one.methods), sorted(one.of_libraries)) for path, one in sorted(files.items())]
    return ascii(["located", project.layout, project.files.digest_of_all(paths), sought, sorted(among & paths), model])


def _recalled(project: Project, paths: frozenset[str], key: str) -> Judged | None:
    if not (entry := project.reader.recall(key)):
        return None
    read, _, packed = entry.partition(b"\n")
    project.files.opened.update(paths)
    project.about(dict.fromkeys(json.loads(read), "readable"), bool)
    if not paths.isdisjoint(project.errors):
        return None  # A file that was read in part has since been refused whole.
    found: Judged = packing.unpack(packed, project.tree)
    return found


def _made(
    project: Project, paths: frozenset[str], files: Mapping[str, Sought], among: set[str], model: str | None, key: str
) -> tuple[Judged, int]:
    """With the bytes of source that it read."""
    from prefixlint.analyzer.frontend.facts import parsing, program  # Slow to import, and not every run needs them.
    from prefixlint.analyzer.locator.judges.results import judge_program

    facts = program.Program(project, paths)
    with project.reader.parsing([(path, project.files[path]) for path in sorted(files)]):
        found = judge_program(facts, files, among, model)
    if paths.isdisjoint(project.errors):
        read = json.dumps(sorted(paths.intersection(project.trees)))
        project.reader.keep(key, b"\n".join([read.encode(), packing.pack(found)]))
    parsing.forget_oldest(project)
    return found, facts.symbols.size
