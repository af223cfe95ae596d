"""Gets the results of tasks: from an earlier run, or else by tracing, here or in other processes."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from prefixlint.analyzer.frontend.source import garbage
from prefixlint.analyzer.index.code import ProjectCode, Question
from prefixlint.analyzer.index.graph import CallGraph
from prefixlint.analyzer.interpreter.tracing import packing, runs
from prefixlint.analyzer.interpreter.tracing.store import Store, files_of
from prefixlint.analyzer.interpreter.tracing.tasks import Result, Task

if TYPE_CHECKING:
    from prefixlint.analyzer.interpreter.tracing.workers import Done, Pool

WORTH_WORKERS = 300_000
"""Until the run has taken so many steps, starting other processes costs more than it saves."""
BYTES_A_STEP = 20
"""Parsing so many takes as long as a step."""
Steps = Generator[list[Task], list[Result], None]


@dataclass(eq=False)
class Batch:
    plan: Steps
    tasks: list[Task]
    results: dict[Task, Result] = field(default_factory=dict)
    is_started: bool = False


class Runner:
    def __init__(self, graph: CallGraph, wrappers: Mapping[str, Mapping[str, str | int]]) -> None:
        self.graph, self.project, self.wrappers = graph, graph.project, wrappers
        self.reader = graph.project.reader
        self.steps = 0
        self.pool: Pool | None = None
        self.code = ProjectCode(graph)
        """Remembers its answers, which most tasks share."""
        self.store = Store(self.code, wrappers)

    def drive(self, plans: list[Steps]) -> None:
        """Gives each plan the results of its batches. While one waits for a slow task, the others go on."""
        waiting = [Batch(plan, tasks) for plan in plans if (tasks := next(plan, None)) is not None]
        try:
            while waiting:
                for batch in waiting:
                    self._start(batch, is_alone=len(waiting) == 1)
                ready = [batch for batch in waiting if len(batch.results) == len(batch.tasks)]
                for batch in ready:
                    waiting.remove(batch)
                    waiting += self._next(batch)
                if not ready and self.pool:
                    self._collect(self.pool.finished(), waiting)
        finally:
            if self.pool:
                self.pool.close()

    def _start(self, batch: Batch, is_alone: bool) -> None:
        if batch.is_started:
            return
        batch.is_started = True
        batch.results = {task: found for task in batch.tasks if (found := self.store.recall(task))}
        todo = [task for task in batch.tasks if task not in batch.results]
        while todo and (self.reader.jobs == 1 or (is_alone and len(todo) == 1) or not self._is_long):
            task = todo.pop(0)
            batch.results[task] = self._here(task)
        if todo:
            from prefixlint.analyzer.interpreter.tracing.workers import Pool  # Small runs start none.

            self.pool = self.pool or Pool(self.code, self.wrappers)
            self.pool.submit(todo)

    @property
    def _is_long(self) -> bool:
        return self.steps + self.reader.parsed_bytes // BYTES_A_STEP >= WORTH_WORKERS

    def _next(self, batch: Batch) -> list[Batch]:
        for task, result in batch.results.items():
            if result.fault:
                self.project.errors[task.tops[0].source.path] = result.fault
        try:
            return [Batch(batch.plan, batch.plan.send([batch.results[task] for task in batch.tasks]))]
        except StopIteration:
            return []

    def _here(self, task: Task) -> Result:
        code = ProjectCode(self.graph)
        result = runs.perform(task, code, self.wrappers)
        self._keep(task, result, packing.pack(result, code), code.asked)
        garbage.collect()
        return result

    def _collect(self, finished: "tuple[Task, Done | None]", waiting: list[Batch]) -> None:
        task, done = finished
        result = self.store.load(done[0], files_of(done[1])) if done else self._here(task)
        if done:
            self._keep(task, result, *done)
        next(batch for batch in waiting if task in batch.tasks).results[task] = result

    def _keep(self, task: Task, result: Result, packed: bytes, asked: dict[Question, Any]) -> None:
        self.steps += result.steps
        self.reader.traced += 1
        self.store.keep(task, packed, asked)
