"""Runs the jobs: the largest in this process, and the others in worker processes if they are large enough."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from prefixlint.analyzer.frontend.source import garbage
from prefixlint.analyzer.frontend.source.limits import with_deep_stack
from prefixlint.check.job import Job, Outcome

if TYPE_CHECKING:
    from concurrent.futures import Executor

WORTH_A_PROCESS = 1_000_000
"""The bytes of source, outside the largest program, at which it pays to start worker processes."""


def outcomes(jobs: Sequence[Job], processes: int) -> Iterator[tuple[Job, Outcome]]:
    ordered = sorted(jobs, key=lambda job: job.size, reverse=True)
    if processes == 1 or len(jobs) < 2 or sum(job.size for job in ordered[1:]) < WORTH_A_PROCESS:
        yield from ((job, _outcome(job)) for job in reversed(ordered))
        return
    with _pool(processes - 1) as pool:
        with _outside_the_project():
            futures = {job: pool.submit(_outcome_in_worker, job) for job in ordered[1:]}
        yield ordered[0], _outcome(ordered[0])
        # This process then takes over the jobs that no worker has begun, from the end of the queue.
        for job, future in reversed(futures.items()):
            yield job, _outcome(job) if future.cancel() else future.result()


def _outcome(job: Job) -> Outcome:
    from prefixlint.check.run import Run  # A run that the cache answers needs none of the analysis.

    garbage.collect_earlier_program()
    return Run(job).outcome()


def _outcome_in_worker(job: Job) -> Outcome:
    return with_deep_stack(lambda: _outcome(job))


@contextmanager
def _pool(workers: int) -> Iterator["Executor"]:
    import multiprocessing  # Slow to import, and most runs start no process.
    from concurrent.futures import ProcessPoolExecutor

    with _outside_the_project():
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _outside_the_project() -> Iterator[None]:
    """Leaves the project's folder. A new Python imports from its working directory, which could shadow our modules."""
    before = os.getcwd()
    os.chdir(os.path.dirname(os.__file__))
    try:
        yield
    finally:
        os.chdir(before)


def _start_worker() -> None:
    import multiprocessing

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    garbage.take_over()
    threading.Thread(target=end_with_parent, daemon=True).start()
