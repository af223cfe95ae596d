"""Traces in other processes. A worker holds no project: it puts its questions to the process that started it."""

import threading
from collections.abc import Mapping
from itertools import count
from multiprocessing.pool import ThreadPool
from typing import Any
from weakref import WeakKeyDictionary

from prefixlint.analyzer.index.code import Code, ProjectCode, Question
from prefixlint.analyzer.source import garbage
from prefixlint.analyzer.source.children import Children, receive, send
from prefixlint.analyzer.source.limits import with_deep_stack
from prefixlint.analyzer.syntax.reader import tree_of
from prefixlint.analyzer.syntax.trees import Tree
from prefixlint.analyzer.tracing import packing, runs
from prefixlint.analyzer.tracing.tasks import Task

Done = tuple[bytes, dict[Question, Any]]
WORKERS = Children(__name__)
NUMBERS = count()
EDITIONS = WeakKeyDictionary[Code, int]()
"""A number for each state of the files, for as long as which a worker may keep the answers."""


def perform(tasks: list[Task], code: ProjectCode, wrappers: Mapping[str, object]) -> list[Done | None]:
    """Each packed result, with what it asked; None where a worker died."""
    project, lock = code.project, threading.Lock()
    edition = EDITIONS.setdefault(code, next(NUMBERS))

    def answer(question: Question) -> Any:
        if question[0] in ("data", "parse"):
            return project.files[question[1]] if question[0] == "data" else project.reader.parse(*question[1:])
        with lock:  # The index makes each tree once.
            return code.ask(*question)

    def serve(packed: bytes) -> Done | None:
        try:
            with WORKERS.borrowed() as worker:
                message = worker.exchange((packed, wrappers, edition))
                while message[0] != "done":
                    message = worker.exchange(answer(message))
        except EOFError:
            return None
        return message[1], message[2]

    with ThreadPool(project.reader.jobs) as pool:
        return pool.map(serve, [packing.pack(task) for task in tasks], chunksize=1)


class RemoteCode(Code):
    def __init__(self, trees: dict[tuple[str, str], Tree | None], answers: dict[Question, Any]) -> None:
        super().__init__()
        self.trees, self.answers = trees, answers

    def of_project(self, question: Question) -> Any:
        if question not in self.answers:
            self.answers[question] = _ask(question)
        return self.answers[question]

    def read(self, path: str) -> Tree | None:
        key = path, self.of_project(("digest", path))
        if key not in self.trees:
            tree = tree_of(path, _ask(("data", path)), lambda *piece: _ask(("parse", *piece)))
            self.trees[key] = tree if isinstance(tree, Tree) else None
        return self.trees[key]


def _ask(question: Question) -> Any:
    send(question)
    return receive()


def _work() -> None:
    garbage.take_over()
    trees: dict[tuple[str, str], Tree | None] = {}
    answers: dict[int, dict[Question, Any]] = {}
    while True:
        packed, wrappers, edition = receive()
        answers = {edition: answers.get(edition, {})}
        code = RemoteCode(trees, answers[edition])
        result = runs.perform(packing.unpack(packed, code.read), code, wrappers)
        send(("done", packing.pack(result, code), code.asked))
        garbage.collect()


def main() -> None:
    with_deep_stack(_work)
