"""Writes files atomically, so that a reader sees either the old content or the new."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path

from prefixlint.check.workspace import Workspace

BUSY = threading.Lock()
"""Held while a set of files is being written. The signal handler waits for it."""


def staged(path: Path, data: bytes) -> str:
    """Writes `data` to a temporary file beside `path`, with the same owner and mode, and returns its name."""
    import shutil  # Slow to import, and most runs write nothing.
    import tempfile

    handle, name = tempfile.mkstemp(dir=path.parent, prefix=".prefixlint-")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
        if not path.exists():
            os.chmod(name, 0o644)
            return name
        old, new = path.stat(), os.stat(name)
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            os.chown(name, old.st_uid, old.st_gid)
        shutil.copymode(path, name)
    except BaseException:
        os.unlink(name)
        raise
    return name


def write(path: Path, data: bytes) -> None:
    os.replace(staged(path, data), path)


def obstacle(path: str, workspace: Workspace) -> str | None:
    """Why a file must not be written, or None if it may be."""
    real = Path(path).resolve()
    if not any(real.is_relative_to(root.resolve()) for root in workspace.roots):
        return "it links outside the project"
    try:
        is_new = path not in workspace.files
        if is_new and os.path.lexists(path):
            return "it is there, but ignored by git or not readable"
        if not os.access(real.parent, os.W_OK) or not (is_new or os.access(real, os.W_OK)):
            return "it is read-only"
        return None if is_new or real.read_bytes() == workspace.files[path] else "it changed during the run"
    except OSError as error:
        return error.strerror


def write_all(changed: Mapping[str, bytes], workspace: Workspace) -> dict[str, str]:
    """Writes all the files or none, since a fix may span files. Returns the reason for each file that prevented it."""
    if obstacles := {path: why for path in changed if (why := obstacle(path, workspace))}:
        return obstacles
    ready: dict[str, str] = {}
    written: list[str] = []
    with BUSY:
        try:
            for path, data in changed.items():
                ready[path] = staged(Path(path).resolve(), data)
            for path in sorted(changed, key=workspace.files.__contains__):  # A new file, before what imports it.
                os.replace(ready[path], Path(path).resolve())
                written.append(path)
        except OSError as error:
            for unwritten in ready.keys() - written:
                os.unlink(ready[unwritten])
            _restore(written, workspace)
            return {path: error.strerror or str(error)}
    return {}


def _restore(paths: list[str], workspace: Workspace) -> None:
    for path in paths:
        if path in workspace.files:
            write(Path(path).resolve(), workspace.files[path])
        else:
            os.unlink(path)
