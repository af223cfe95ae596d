"""The results of earlier tasks. One holds for as long as all that its task asked has the same answers."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from prefixlint.analyzer.index.code import OF_ONE_FILE, ProjectCode, Question
from prefixlint.analyzer.interpreter.tracing import packing
from prefixlint.analyzer.interpreter.tracing.tasks import Result, Task

OF_THE_LAYOUT = ("resolve", "file_of", "is_module")
"""Questions whose answers depend only on which files there are, and on the file that asks."""


class Store:
    def __init__(self, code: ProjectCode, wrappers: Mapping[str, object]) -> None:
        self.code, self.project, self.wrappers = code, code.project, wrappers
        self.shelf = next(self.project.reader.analyses)
        """A run analyzes the files as they are, and then with each fix. No result may push out another's."""

    def keep(self, task: Task, packed: bytes, asked: dict[Question, Any]) -> None:
        """The few questions that any change may bear on stand apart too, since mostly only they must be put again."""
        answers = [[*question, answer] for question, answer in asked.items()]
        wide = [one for one in answers if one[0] not in OF_ONE_FILE and one[0] not in OF_THE_LAYOUT]
        digests = {path: self.project.files.digest(path) for path in files_of(asked)}
        self._count(digests)
        lines = (json.dumps(part).encode() for part in ([self.project.layout, digests, wide], answers))
        self.project.reader.keep(f"{self.shelf}{task.key(self.wrappers)}", b"\n".join([*lines, packed]))

    def recall(self, task: Task) -> Result | None:
        key = task.key(self.wrappers)
        entries = (self.project.reader.recall(f"{shelf}{key}") for shelf in range(self.shelf, -1, -1))
        return next(filter(None, map(self._if_valid, filter(None, entries))), None)

    def _if_valid(self, entry: bytes) -> Result | None:
        head, answers, packed = entry.split(b"\n", 2)
        layout, digests, wide = json.loads(head)
        same = {path for path, digest in digests.items() if self.project.files.digest(path) == digest}
        is_untouched = layout == self.project.layout and len(same) == len(digests)
        # In the order of asking, so that no question is put that a new trace would not put.
        for *question, answer in wide if is_untouched else json.loads(answers):
            if not (question[0] in OF_ONE_FILE and question[1] in same) and self.code.ask(*question) != answer:
                return None
        return self.load(packed, digests)

    def load(self, packed: bytes, paths: Iterable[str]) -> Result:
        self._count(paths)
        result: Result = packing.unpack(packed, self.project.tree)
        return result

    def _count(self, paths: Iterable[str]) -> None:
        """The files that a task read count as read, and their errors are reported, wherever it ran."""
        self.project.about(dict.fromkeys(paths, "readable"), bool)


def files_of(asked: dict[Question, Any]) -> list[str]:
    return [question[1] for question in asked if question[0] == "outline"]
