"""Runs git without executing anything from the repository, and without prompting at the terminal."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from prefixlint.analyzer.frontend.source.files import NEVER_SOURCE, SUFFIXES

SAFE = ("core.hooksPath=" + os.devnull, "core.fsmonitor=false", "submodule.recurse=false")
INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
REGULAR_FILES = (b"100644", b"100755")
LINKS = (b"120000",)
SUBMODULES = (b"160000",)


class GitError(Exception):
    pass


def git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    command = ["git", *(part for setting in SAFE for part in ("-c", setting)), *arguments]
    environment = {key: value for key, value in os.environ.items() if key not in INHERITED}
    environment |= {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    }
    try:
        done = subprocess.run(command, cwd=folder, input=given, capture_output=True, env=environment)
    except OSError as error:
        raise GitError(f"cannot run git: {error.strerror}") from error
    if done.returncode:
        raise GitError(" ".join(done.stderr.decode(errors="replace").split()))
    return done.stdout


def line(folder: Path, *arguments: str) -> str:
    return os.fsdecode(git(folder, *arguments)).strip()


def committed(
    folder: Path, commit: str, names: tuple[str, ...] = SUFFIXES, modes: tuple[bytes, ...] = REGULAR_FILES
) -> dict[str, bytes]:
    """The contents of a commit's files whose paths end in one of `names`, by path.

    Submodules are not followed, and the content of a symlink is its target's path.
    """
    blobs = {path: blob for path, blob in _entries(folder, commit, modes) if path.endswith(names)}
    return dict(zip(blobs, _contents(folder, list(blobs.values())), strict=True))


def submodules(folder: Path, commit: str) -> dict[str, str]:
    """The pinned commit of each submodule that is checked out, by path."""
    pinned = _entries(folder, commit, SUBMODULES)
    return {path: name.decode() for path, name in pinned if (folder / path / ".git").exists()}


def _entries(folder: Path, commit: str, modes: tuple[bytes, ...]) -> Iterator[tuple[str, bytes]]:
    for entry in filter(None, git(folder, "ls-tree", "-r", "-z", "--full-tree", commit).split(b"\0")):
        header, _, name = entry.partition(b"\t")
        mode, _, object_name = header.split()
        path = os.fsdecode(name)
        if mode in modes and NEVER_SOURCE.union([".."]).isdisjoint(path.split("/")):
            yield path, object_name


def _contents(folder: Path, blobs: Sequence[bytes]) -> list[bytes]:
    output = git(folder, "cat-file", "--batch", given=b"".join(blob + b"\n" for blob in blobs))
    contents, at = [], 0
    for _ in blobs:
        start = output.index(b"\n", at) + 1
        size = output[at:start].split()[-1]
        if not size.isdigit():
            raise GitError("the repository lacks a file of this commit")
        contents.append(output[start : start + int(size)])
        at = start + int(size) + 1
    return contents
