"""Writes files so that a reader sees the old content or the new, and never a part."""

import os
from collections.abc import Mapping
from pathlib import Path

from prefixlint.workspace import Workspace


def staged(path: Path, data: bytes) -> str:
    import shutil  # Slow to import, and most runs write nothing.
    import tempfile

    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".prefixlint-", delete=False) as file:
        file.write(data)
    if path.exists():
        shutil.copymode(path, file.name)
    else:
        os.chmod(file.name, 0o644)
    return file.name


def write(path: Path, data: bytes) -> None:
    os.replace(staged(path, data), path)


def obstacle(path: str, workspace: Workspace) -> str | None:
    """Why a file must be left alone."""
    real = Path(path).resolve()
    if not any(real.is_relative_to(root.resolve()) for root in workspace.roots):
        return "it links outside the project"
    try:
        if not os.access(real, os.W_OK) or not os.access(real.parent, os.W_OK):
            return "it is read-only"
        return None if real.read_bytes() == workspace.files[path] else "it changed during the run"
    except OSError as error:
        return error.strerror


def write_all(changed: Mapping[str, bytes], workspace: Workspace) -> dict[str, str]:
    """All or none, since a fix may span files. Returns what stood in the way."""
    if obstacles := {path: why for path in changed if (why := obstacle(path, workspace))}:
        return obstacles
    ready: dict[Path, str] = {}
    for path, data in changed.items():
        real = Path(path).resolve()
        try:
            ready[real] = staged(real, data)
        except OSError as error:
            for temporary in ready.values():
                os.unlink(temporary)
            return {path: error.strerror or str(error)}
    for real, temporary in ready.items():
        os.replace(temporary, real)
    return {}
