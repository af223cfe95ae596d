"""Runs jobs on local processes or on a Dask cluster, and yields each result as it comes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from importlib import metadata

from prefixlint.check.settings import UsageError
from prefixlint.sweep import job
from prefixlint.sweep.job import Job, Result, run_job

Results = Iterator[tuple[Job, Result | None]]


def locally(jobs: Sequence[Job], workers: int) -> Results:
    pool = ThreadPoolExecutor(workers)
    try:
        futures = {pool.submit(run_job, queued): queued for queued in jobs}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for process in list(job.running):
            job.stop(process)


def on_cluster(jobs: Sequence[Job], address: str, say: Callable[[str], None]) -> Results:
    try:
        import distributed
    except ImportError as error:
        raise UsageError("--scheduler needs Dask: install prefixlint[cluster]") from error
    with distributed.Client(address, timeout=20) as client:
        try:
            client.run_on_scheduler(metadata.version, "prefixlint")
        except metadata.PackageNotFoundError as error:
            raise UsageError(f"the scheduler at {address} lacks prefixlint; install it there too") from error
        if not client.nthreads():  # An adaptive cluster starts its workers only once it has tasks.
            say(f"The scheduler has no worker yet, so the sweep waits for one: dask worker {address}")
        futures = {client.submit(run_job, queued, pure=False): queued for queued in jobs}
        for future in distributed.as_completed(futures):
            done, error_there = futures[future], future.exception()
            failure = {"status": "failed", "failure": repr(error_there)}
            yield done, job.result_of(done, failure) if error_there else future.result()
