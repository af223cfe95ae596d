"""Traces in other processes. A worker holds no project: it puts its questions to the process that started it."""

import gc
import threading
from collections.abc import Mapping
from multiprocessing.pool import ThreadPool
from typing import Any

from prefixlint.analyzer.index.code import Code, ProjectCode, Question
from prefixlint.analyzer.index.graph import CallGraph
from prefixlint.analyzer.source.children import Children, receive, send
from prefixlint.analyzer.source.limits import with_deep_stack
from prefixlint.analyzer.syntax.node import Node
from prefixlint.analyzer.syntax.reader import tree_of
from prefixlint.analyzer.tracing import packing, runs
from prefixlint.analyzer.tracing.tasks import Task

Done = tuple[bytes, dict[Question, Any]]
WORKERS = Children(__name__)


def perform(tasks: list[Task], graph: CallGraph, wrappers: Mapping[str, object]) -> list[Done | None]:
    """Each packed result, with what it asked; None where a worker died."""
    code, project, lock = ProjectCode(graph), graph.project, threading.Lock()

    def answer(question: Question) -> Any:
        if question[0] in ("data", "parse"):
            return project.files[question[1]] if question[0] == "data" else project.reader.parse(*question[1:])
        with lock:  # The index makes each tree once.
            return code.answer(question)

    def serve(packed: bytes) -> Done | None:
        try:
            with WORKERS.borrowed() as worker:
                message = worker.exchange((packed, wrappers))
                while message[0] != "done":
                    message = worker.exchange(answer(message))
        except EOFError:
            return None
        return message[1], message[2]

    with ThreadPool(project.reader.jobs) as pool:
        return pool.map(serve, [packing.pack(task) for task in tasks], chunksize=1)


class RemoteCode(Code):
    def __init__(self, trees: dict[tuple[str, str], Node | None]) -> None:
        super().__init__()
        self.trees = trees
        self.current: dict[str, Node | None] = {}

    def answer(self, question: Question) -> Any:
        return _ask(question)

    def read(self, path: str) -> Node | None:
        if path not in self.current:
            key = path, self.answer(("digest", path))
            if key not in self.trees:
                tree = tree_of(path, self.answer(("data", path)), lambda *piece: _ask(("parse", *piece)))
                self.trees[key] = tree if isinstance(tree, Node) else None
            self.current[path] = self.trees[key]
        return self.current[path]


def _ask(question: Question) -> Any:
    send(question)
    return receive()


def _work() -> None:
    gc.set_threshold(200_000, 20, 100)
    trees: dict[tuple[str, str], Node | None] = {}
    while True:
        packed, wrappers = receive()
        code = RemoteCode(trees)
        result = runs.perform(packing.unpack(packed, code.read), code, wrappers)
        send(("done", packing.pack(result), code.asked))


def main() -> None:
    with_deep_stack(_work)
