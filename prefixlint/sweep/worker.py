"""The process that analyzes one repository. It reads git's objects, and checks nothing out."""

import gc
import hashlib
import json
import os
import re
import sys
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefixlint import git
from prefixlint.analyzer.frontend.source.files import SUFFIXES, Walker
from prefixlint.check import monorepo, settings
from prefixlint.check.job import Options
from prefixlint.check.pins import MANIFESTS
from prefixlint.check.settings import Settings, UsageError
from prefixlint.check.workspace import Workspace, absolute
from prefixlint.sweep import omissions
from prefixlint.sweep.job import Result
from prefixlint.sweep.sources import Source

SETTINGS_FILES = ("prefixlint.toml", "pyproject.toml")
UNSAFE_PATH = re.compile(r"(^|/)(\.\.|\.git|)/|[\\:]", re.I)
"""Matches unsafe paths, since a crafted git tree can name one outside the scratch folder."""


def main() -> None:
    job = json.load(sys.stdin)
    gc.set_threshold(200_000, 20, 100)
    # If the sweep itself is killed, nothing else would end a job that hangs.
    deadline = threading.Timer(job["timeout"] + 10, os._exit, [1])
    deadline.daemon = True
    deadline.start()
    try:
        result = analyze(job)
    except (git.GitError, UsageError, OSError) as error:
        result = {"status": "failed", "failure": str(error).replace(job["scratch"] + os.sep, "")}
    json.dump(result, sys.stdout)


def analyze(job: dict[str, Any]) -> Result:
    source, scratch = Source(**job["source"]), Path(job["scratch"])
    folder = Path(source.location)
    if source.is_remote or (folder / ".git").exists() or (folder / "HEAD").is_file():
        head = git.line(scratch, "ls-remote", "--", source.location, "HEAD").partition("\t")[0]
        if head == job["done_at"]:
            return {"status": "unchanged"}
        commit, files, chosen = _fetched(source, scratch, "sha256" if len(head) == 64 else "sha1")
        everything = git.committed(scratch, commit, omissions.WANTED)
    else:
        commit, files, chosen = _in_place(folder)
        everything = omissions.in_folder(folder)
        if commit == job["done_at"]:
            return {"status": "unchanged"}

    def adjusted(found: Settings) -> Settings:
        """Applies the sweep's overrides, and drops the repository's baseline, which would hide findings."""
        return replace(found.overridden(**job["overrides"]), baseline=None)

    chosen = adjusted(chosen)
    parts = monorepo.divided(files, chosen, adjusted, files.base)
    report = monorepo.run_parts(parts, Options())[0]
    result = {**report.to_json(), "status": "done", "commit": commit, "patch": ""}
    result["omitted"] = list(omissions.of(everything, parts))
    left = report
    if job["fix"] and any(finding.fix for finding in report.findings):
        left = monorepo.run_parts(parts, Options(fix=True, unsafe=job["unsafe"]))[0]
    # Adding the guard keeps a finding but changes the consequence in its message, so compare messages too.
    same = {(finding.fingerprint, finding.message) for finding in left.findings}
    fixed = {finding.fingerprint for finding in report.findings if (finding.fingerprint, finding.message) not in same}
    for finding in result["findings"]:
        finding["fixed"] = finding["fingerprint"] in fixed and any(
            applied.rule == finding["rule"] for applied in left.fixed
        )
    result["summary"]["fixed"] = sum(finding["fixed"] for finding in result["findings"])
    changes = dict.fromkeys(
        f"{finding.fix.title}. {finding.fix.note}" for finding in left.fixed if finding.fix and finding.fix.note
    )
    return {**result, "target_model": chosen.target_model, "patch": left.patch, "changes": list(changes)}


def _fetched(source: Source, scratch: Path, object_format: str) -> tuple[str, Workspace, Settings]:
    """Fetches HEAD, and returns its commit, files and settings. A clone would write the URL to a config file."""
    git.git(scratch, "init", "--quiet", "--template=", f"--object-format={object_format}")
    git.git(scratch, "fetch", "--quiet", "--depth=1", "--no-tags", "--", source.location, "HEAD")
    commit = git.line(scratch, "rev-parse", "FETCH_HEAD^{commit}")
    committed = git.committed(scratch, commit, (*SUFFIXES, *SETTINGS_FILES, *MANIFESTS))
    for name, data in committed.items():
        if name.rpartition("/")[2] in SETTINGS_FILES and not UNSAFE_PATH.search(name):
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(data)
    chosen = settings.in_folder(scratch) or Settings()
    manifests = {absolute(scratch / name): data for name, data in committed.items() if name.endswith(MANIFESTS)}
    walker, files = Walker(chosen.exclude, scratch), Workspace(scratch, manifests=manifests)
    for name, data in committed.items():
        if name.endswith(SUFFIXES) and not walker.is_excluded(str(scratch / name)):
            files.put(absolute(scratch / name), data)
    return commit, files, chosen


def _in_place(folder: Path) -> tuple[str, Workspace, Settings]:
    """Reads a plain folder without changing it. A digest of its settings and files stands in for the commit."""
    if not folder.is_dir():
        raise UsageError("no such folder")
    chosen = settings.in_folder(folder) or Settings()
    files = Workspace(folder, roots={folder})
    for path in Walker(chosen.exclude, folder).walk(folder):
        if Path(path).resolve().is_relative_to(folder.resolve()):
            files.add(absolute(path), True)
        else:
            files.errors[absolute(path)] = "it links outside the folder"
    content = repr([chosen, sorted(files.files.items())]).encode(errors="replace")
    return "files-" + hashlib.sha256(content).hexdigest()[:16], files, chosen
