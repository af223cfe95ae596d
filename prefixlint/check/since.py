"""The findings at the merge base, read from git's objects so that the work tree and index stay as they are."""

import difflib
import os
from pathlib import Path

from prefixlint import git
from prefixlint.analyzer.frontend.programs import divided
from prefixlint.analyzer.frontend.source.files import SUFFIXES, Walker
from prefixlint.check.baseline import Known
from prefixlint.check.fingerprints import fingerprints
from prefixlint.check.lint import lint
from prefixlint.check.releases import Released, bound_texts
from prefixlint.check.settings import Settings, UsageError
from prefixlint.check.workspace import Workspace, absolute, relative

RENAME_SIMILARITY = 0.5


def known_at(reference: str, workspace: Workspace, settings: Settings) -> tuple[Known, Released]:
    """The findings at the merge base with `reference`, and the text that its stored conversations are bound to."""
    top = workspace.top
    try:
        committed = _files_at(top, merge_base(top, reference), workspace)
    except git.GitError as error:
        raise UsageError(f"--since {reference}: {error}") from error
    walker = Walker(settings.exclude, settings.folder or workspace.base)
    files = {absolute(top / name): data for name, data in committed.items()}
    files = {
        path: data
        for path, data in files.items()
        if any(Path(path).is_relative_to(root) for root in workspace.roots) and not walker.is_excluded(path)
    }
    selected = {path for path in files if path in workspace.selected or path not in workspace.files}
    issues = [issue for project in divided(files, selected) for issue in lint(project, selected, settings).issues]
    gone = {issue.node.source.path for issue in issues} - set(workspace.files)
    added = {path: data for path, data in workspace.files.items() if path not in files}
    renamed = {path: new for path in gone if (new := _successor(files[path], added))}
    known = {name: issue.problem.severity for issue, name in fingerprints(issues, top, renamed).items()}
    return known, bound_texts(issues, renamed)


def _files_at(top: Path, commit: str, workspace: Workspace) -> dict[str, bytes]:
    """The source files at a commit. A symlink gets its target's content then or, if that is untracked, now."""
    endings = (*SUFFIXES, *{Path(path).name for path in workspace.selected if not path.endswith(SUFFIXES)})
    files = git.committed(top, commit, endings)
    for name, target in git.committed(top, commit, endings, git.LINKS).items():
        real = relative(os.path.realpath((top / name).parent / os.fsdecode(target)), top.resolve())
        if (data := files.get(real, workspace.files.get(absolute(top / name)))) is not None:
            files[name] = data
    for folder, pinned in git.submodules(top, commit).items():
        try:
            files |= {f"{folder}/{name}": data for name, data in _files_at(top / folder, pinned, workspace).items()}
        except git.GitError as error:
            raise git.GitError(f"the submodule {folder} lacks the commit {pinned[:12]}; fetch it there") from error
    return files


def merge_base(top: Path, reference: str) -> str:
    is_shallow = git.line(top, "rev-parse", "--is-shallow-repository") == "true"
    hint = "; this is a shallow clone, so run `git fetch --unshallow` or set `fetch-depth: 0`" if is_shallow else ""
    try:
        commit = git.line(top, "rev-parse", "--verify", "--quiet", "--end-of-options", reference + "^{commit}")
    except git.GitError as error:
        raise git.GitError("no such ref" + (hint or "; check its spelling, or fetch it first")) from error
    try:
        return git.line(top, "merge-base", commit, "HEAD")
    except git.GitError as error:
        raise git.GitError("it shares no commit with HEAD" + hint) from error


def _successor(old: bytes, added: dict[str, bytes]) -> str | None:
    lines = old.splitlines()
    scores = [
        (difflib.SequenceMatcher(None, lines, new.splitlines()).quick_ratio(), path) for path, new in added.items()
    ]
    score, path = max(scores, default=(0.0, ""))
    return path if score >= RENAME_SIMILARITY else None
