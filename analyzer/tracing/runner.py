"""Gets the results of tasks: from an earlier run if all that they asked has the same answers, or else by tracing."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from prefixlint.analyzer.index.code import OF_ONE_FILE, ProjectCode, Question
from prefixlint.analyzer.index.graph import CallGraph
from prefixlint.analyzer.source import garbage
from prefixlint.analyzer.tracing import packing, runs
from prefixlint.analyzer.tracing.tasks import Result, Task

WORTH_WORKERS = 40_000
"""Until the run has taken so many steps, starting other processes costs more than it saves."""


class Runner:
    def __init__(self, graph: CallGraph, wrappers: Mapping[str, Mapping[str, str | int]]) -> None:
        self.graph, self.project, self.wrappers = graph, graph.project, wrappers
        self.reader = graph.project.reader
        self.steps = 0
        self.code = ProjectCode(graph)
        """Remembers its answers, which most tasks share."""

    def run(self, tasks: list[Task]) -> list[Result]:
        results = {task: found for task in tasks if (found := self._recall(task))}
        todo = [task for task in tasks if task not in results]
        while todo and (self.reader.jobs == 1 or len(todo) == 1 or self.steps < WORTH_WORKERS):
            task = todo.pop(0)
            results[task] = self._here(task)
        if todo:
            results.update(zip(todo, self._elsewhere(todo), strict=True))
        for task, result in results.items():
            if result.fault:
                self.project.errors[task.tops[0].source.path] = result.fault
        return [results[task] for task in tasks]

    def _here(self, task: Task) -> Result:
        code = ProjectCode(self.graph)
        result = runs.perform(task, code, self.wrappers)
        self._keep(task, result, packing.pack(result, code), code.asked)
        garbage.collect()
        return result

    def _elsewhere(self, tasks: list[Task]) -> list[Result]:
        from prefixlint.analyzer.tracing import workers  # Small runs start none.

        results = []
        for task, done in zip(tasks, workers.perform(tasks, self.code, self.wrappers), strict=True):
            results.append(self._load(done[0], _files(done[1])) if done else self._here(task))
            if done:
                self._keep(task, results[-1], *done)
        return results

    def _keep(self, task: Task, result: Result, packed: bytes, asked: dict[Question, Any]) -> None:
        self.steps += result.steps
        self.reader.traced += 1
        digests = {path: self.project.files.digest(path) for path in _files(asked)}
        answers = json.dumps([digests, [[*question, answer] for question, answer in asked.items()]])
        self.reader.keep(task.key(self.wrappers), answers.encode() + b"\n" + packed)

    def _recall(self, task: Task) -> Result | None:
        answers, _, packed = (self.reader.recall(task.key(self.wrappers)) or b"").partition(b"\n")
        if not packed:
            return None
        digests, asked = json.loads(answers)
        same = {path for path, digest in digests.items() if self.project.files.digest(path) == digest}
        # In the order of asking, so that no question is put that a new trace would not put.
        for *question, answer in asked:
            if not (question[0] in OF_ONE_FILE and question[1] in same) and self.code.ask(*question) != answer:
                return None
        return self._load(packed, digests)

    def _load(self, packed: bytes, paths: Iterable[str]) -> Result:
        self.project.read_all(paths)
        result: Result = packing.unpack(packed, self.project.tree)
        return result


def _files(asked: dict[Question, Any]) -> list[str]:
    return [question[1] for question in asked if question[0] == "outline"]
