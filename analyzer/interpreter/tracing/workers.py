"""Traces in other processes. A worker holds no project: it puts its questions to the process that started it."""

import queue
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from itertools import count
from typing import Any

from prefixlint.analyzer.frontend.reader import tree_of
from prefixlint.analyzer.frontend.source import garbage
from prefixlint.analyzer.frontend.source.children import Children, receive, send
from prefixlint.analyzer.frontend.source.limits import deep_thread, with_deep_stack
from prefixlint.analyzer.frontend.syntax.trees import Tree
from prefixlint.analyzer.index.code import Code, ProjectCode, Question
from prefixlint.analyzer.interpreter.tracing import packing, runs
from prefixlint.analyzer.interpreter.tracing.tasks import Task
from prefixlint.analyzer.slicing.chain import Chain

Done = tuple[bytes, dict[Question, Any]]
OF_THE_GRAPH = ("is_used", "is_overridden", "names_claude")
"""The questions that make or visit trees, which only one thread may do at a time."""
WORKERS = Children(__name__)
EDITIONS = count()
"""A number for each state of the files, for as long as which a worker may keep the answers."""


class Pool:
    """A thread serves each worker. They use the call graph only while the thread that owns it waits for a result."""

    def __init__(self, code: ProjectCode, wrappers: Mapping[str, object]) -> None:
        self.code, self.wrappers, self.edition = code, wrappers, next(EDITIONS)
        self.tasks: queue.SimpleQueue[tuple[Task, bytes, bytes] | None] = queue.SimpleQueue()
        self.done: queue.SimpleQueue[tuple[Task, Done | None]] = queue.SimpleQueue()
        self.index = threading.Lock()
        self.index.acquire()
        self.is_closed = False
        self.threads = [deep_thread(self._serve) for _ in range(code.project.reader.jobs)]

    def submit(self, tasks: list[Task]) -> None:
        """A batch shares its chain, which is most of a task's bytes."""
        chain = packing.pack(tasks[0].chain)
        for task in tasks:
            self.tasks.put((task, chain, packing.pack((task.tops, task.lessons, task.trial_steps))))

    def finished(self) -> tuple[Task, Done | None]:
        """The next task to end, with its packed result and what it asked; None if that failed."""
        self.index.release()
        try:
            return self.done.get()
        finally:
            self.index.acquire()

    def close(self) -> None:
        self.is_closed = True
        self.index.release()
        for _ in self.threads:
            self.tasks.put(None)
        for thread in self.threads:
            thread.join()

    def _serve(self) -> None:
        while (job := self.tasks.get()) and not self.is_closed:
            try:
                self.done.put((job[0], self._perform(*job[1:])))
            except Exception:  # The task is run again by the owner, where a fault is reported.
                self.done.put((job[0], None))

    def _perform(self, chain: bytes, task: bytes) -> Done:
        with WORKERS.borrowed() as worker:
            message = worker.exchange((chain, task, self.wrappers, self.edition))
            while message[0] != "done":
                message = worker.exchange(self._answer(message))
        return message[1], message[2]

    def _answer(self, question: Question) -> Any:
        project = self.code.project
        if question[0] == "parse":
            return project.reader.parse(*question[1:])
        if question[0] == "data":
            return project.files[question[1]]
        with self.index if question[0] in OF_THE_GRAPH else nullcontext():
            return self.code.ask(*question)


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
    chains: dict[tuple[int, bytes], Chain] = {}
    while True:
        chain, packed, wrappers, edition = receive()
        answers = {edition: answers.get(edition, {})}
        code = RemoteCode(trees, answers[edition])
        chains = {(edition, chain): chains.get((edition, chain)) or packing.unpack(chain, code.read)}
        tops, lessons, trial_steps = packing.unpack(packed, code.read)
        result = runs.perform(Task(tops, chains[edition, chain], lessons, trial_steps), code, wrappers)
        send(("done", packing.pack(result, code), code.asked))
        garbage.collect()


def main() -> None:
    with_deep_stack(_work)
