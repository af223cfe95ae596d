"""Gets the results of tasks: from an earlier run if all that they asked has the same answers, or else by tracing."""

import json
from collections.abc import Mapping
from typing import Any

from prefixlint.analyzer.index.code import ProjectCode, Question
from prefixlint.analyzer.index.graph import CallGraph
from prefixlint.analyzer.tracing import packing, runs
from prefixlint.analyzer.tracing.tasks import Result, Task

WORTH_KEEPING = 1_500
"""A task of fewer steps is run again in about the time that it takes to load."""
WORTH_WORKERS = 40_000
"""Until the run has taken so many steps, starting other processes costs more than it saves."""


class Runner:
    def __init__(self, graph: CallGraph, wrappers: Mapping[str, Mapping[str, str | int]]) -> None:
        self.graph, self.project, self.wrappers = graph, graph.project, wrappers
        self.reader = graph.project.reader
        self.steps = 0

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
        self._keep(task, result, code.asked)
        return result

    def _elsewhere(self, tasks: list[Task]) -> list[Result]:
        from prefixlint.analyzer.tracing import workers  # Small runs start none.

        results = []
        for task, done in zip(tasks, workers.perform(tasks, self.graph, self.wrappers), strict=True):
            results.append(self._load(*done) if done else self._here(task))
            if done:
                self._keep(task, results[-1], done[1], done[0])
        return results

    def _keep(self, task: Task, result: Result, asked: dict[Question, Any], packed: bytes = b"") -> None:
        self.steps += result.steps
        self.reader.traced += 1
        if result.steps > WORTH_KEEPING:
            answers = json.dumps([[*question, answer] for question, answer in asked.items()])
            self.reader.keep(task.key(self.wrappers), answers.encode() + b"\n" + (packed or packing.pack(result)))

    def _recall(self, task: Task) -> Result | None:
        answers, _, packed = (self.reader.recall(task.key(self.wrappers)) or b"").partition(b"\n")
        if not packed:
            return None
        asked = {tuple(question): answer for *question, answer in json.loads(answers)}
        code = ProjectCode(self.graph)
        # In the order of asking, so that no question is put that a new trace would not put.
        is_same = all(code.answer(question) == answer for question, answer in asked.items())
        return self._load(packed, asked) if is_same else None

    def _load(self, packed: bytes, asked: dict[Question, Any]) -> Result:
        self.project.read_all(question[1] for question in asked if question[0] == "digest")
        result: Result = packing.unpack(packed, self.project.tree)
        return result
