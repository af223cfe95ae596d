"""`prefixlint sweep`. Each result is written as it comes, so the same command resumes after a kill."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from prefixlint.analyzer.contract.models import MODEL_ID, UNVERSIONED
from prefixlint.check.settings import Settings, UsageError
from prefixlint.check.writing import write
from prefixlint.findings import failing
from prefixlint.sweep import executors, page, pull_request, sources, states, summary
from prefixlint.sweep.job import RESULT_VERSION, Job, Result


def sweep(
    repositories: Sequence[str], listed: Path | None, out: Path, say: Callable[[str], None], **given: Any
) -> bool:
    fix, unsafe, timeout, fail_on = (given.pop(key) for key in ("fix", "unsafe_fixes", "timeout", "fail_on"))
    scheduler, workers = given.pop("scheduler"), given.pop("jobs")
    if (target := given["target_model"]) and not MODEL_ID.search(target.lower()) and UNVERSIONED not in target:
        raise UsageError(f"--target-model {target}: that is no Claude model; give an id such as claude-fable-5-1")
    Settings().overridden(**given)  # A misspelled rule is refused once, not for each repository.
    jobs = [Job(source, given, fix, unsafe, timeout) for source in sources.gather(repositories, listed)]
    out.mkdir(parents=True, exist_ok=True)
    results = {job.source.name: stored for job in jobs if (stored := _stored(out, job))}
    jobs = [replace(job, done_at=results.get(job.source.name, {}).get("commit")) for job in jobs]
    finished = executors.on_cluster(jobs, scheduler, say) if scheduler else executors.locally(jobs, workers)
    skipped = 0
    with click.progressbar(
        finished, len(jobs), "Sweeping", show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()
    ) as bar:
        for job, result in bar:
            skipped += result is None
            if result:
                results[job.source.name] = _store(out, job, result)
    overview = _write_reports(out, results)
    for row in overview["repositories"]:
        if row["status"] != "done":
            say(f"{row['repository']}: {states.cause(row['failure'])}")
    facts = f"{summary.headline(overview)}. {summary.judged(overview)} {summary.patched(overview)}"
    resumed = f" {skipped} already done." * bool(skipped)
    say(f"{facts}{resumed} See {out / 'report.html'}.")
    severities = {finding["severity"] for result in results.values() for finding in result["findings"]}
    is_incomplete = any(result["status"] != "done" or result["errors"] for result in results.values())
    return is_incomplete or not severities.isdisjoint(failing(fail_on or "warning"))


def _stored(out: Path, job: Job) -> Result | None:
    try:
        result: Result = json.loads((out / f"{job.source.name}.json").read_bytes())
        is_current = (result["version"], result["status"], result["settings"]) == (
            RESULT_VERSION,
            "done",
            job.settings_key,
        )
        return result if is_current and (not result["patch"] or (out / result["patch"]).exists()) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _store(out: Path, job: Job, result: Result) -> Result:
    """Writes one repository's result files. The JSON goes last, since it marks the repository as done."""
    patch = result.get("patch")
    for key, path in {"patch": out / f"{job.source.name}.patch", "pull_request": out / f"{job.source.name}.md"}.items():
        if patch:
            write(path, (patch if key == "patch" else pull_request.render(result)).encode(errors="surrogateescape"))
        else:
            path.unlink(missing_ok=True)
        result = {**result, key: path.name if patch else None}
    write(out / f"{job.source.name}.json", json.dumps(result, indent=2).encode())
    return result


def _write_reports(out: Path, results: dict[str, Result]) -> dict[str, Any]:
    overview = summary.summarize(results)
    write(out / "summary.json", json.dumps(overview, indent=2).encode())
    write(out / "summary.md", summary.as_markdown(overview).encode(errors="replace"))
    write(out / "report.html", page.render(overview, results, out).encode(errors="replace"))
    return overview
