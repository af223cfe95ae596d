"""Lists what a sweep skipped in a repository, so that a partly checked one is never reported as clean."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from prefixlint.analyzer.contract.models import FAMILIES
from prefixlint.analyzer.frontend.project import CLAUDE
from prefixlint.analyzer.frontend.source.files import NEVER_SOURCE, SUFFIXES, load
from prefixlint.analyzer.frontend.source.text import Unreadable
from prefixlint.check.monorepo import Part
from prefixlint.check.suppressions import COMMENT
from prefixlint.checks import RULES
from prefixlint.report.text import count

OTHER_LANGUAGES = (
    *(".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".vue", ".svelte", ".astro"),
    *(".java", ".kt", ".kts", ".scala", ".groovy", ".clj", ".cs", ".fs", ".vb", ".swift", ".m", ".dart"),
    *(".go", ".rs", ".c", ".cc", ".cpp", ".zig", ".ex", ".exs", ".erl", ".hs", ".ml"),
    *(".rb", ".php", ".pl", ".lua", ".el", ".r", ".R", ".jl", ".sh", ".ps1"),
)
WANTED = (*SUFFIXES, *OTHER_LANGUAGES, ".gitmodules")
MAY_CALL_CLAUDE = re.compile(rf"anthropic|bedrock.?runtime|claude[-_. ]?(\d|{'|'.join(FAMILIES)})".encode(), re.I)
"""Any library call names the vendor, a model or the platform. A comment that only credits Claude does not match."""
MOST_NAMED = 3
UNREAD = b"\0not read"


def of(everything: Mapping[str, bytes], parts: Sequence[Part]) -> Iterator[str]:
    """Describes each omission. `everything` holds the repository's files with `WANTED` endings, by relative path."""
    checked = {files.shown(path): files.files[path] for files, _ in parts for path in files.selected}
    default = [name for name, rule in RULES.items() if rule.default]
    if skipped := [name for name in default if any(name not in chosen.rules for _, chosen in parts)]:
        yield f"{count(len(skipped), 'rule')} not run ({_some(skipped)})"
    python = (name for name in everything if name.endswith(SUFFIXES) and name not in checked)
    if excluded := [name for name in python if re.search(CLAUDE, everything[name])]:
        yield f"{count(len(excluded), 'excluded file')} naming Claude ({_some(excluded)})"
    if silenced := [name for name, data in checked.items() if COMMENT.search(data.decode("latin-1"))]:
        yield f"suppressions in {count(len(silenced), 'file')} ({_some(silenced)})"
    if modules := re.findall(
        r"(?m)^\s*path *= *(.+?)\s*$", everything.get(".gitmodules", b"").decode(errors="replace")
    ):
        yield f"{count(len(modules), 'submodule')} ({_some(modules)})"
    if unread := [name for name, data in everything.items() if data is UNREAD and not name.endswith(SUFFIXES)]:
        yield f"{count(len(unread), 'file')} that could not be read ({_some(unread)})"
    others = (name for name in everything if name.endswith(OTHER_LANGUAGES))
    if callers := [name for name in others if MAY_CALL_CLAUDE.search(everything[name])]:
        yield f"{count(len(callers), 'file')} that may call Claude from another language ({_some(callers)})"


def _some(names: list[str]) -> str:
    return ", ".join(sorted(names)[:MOST_NAMED]) + ", ..." * (len(names) > MOST_NAMED)


def in_folder(folder: Path) -> dict[str, bytes]:
    """The files with `WANTED` endings in a folder that is not a git repository. Symlinks are not followed."""
    found = {}
    for current, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in NEVER_SOURCE and "pyvenv.cfg" not in names]
        for path in (Path(current, name) for name in names if name.endswith(WANTED)):
            found[name := path.relative_to(folder).as_posix()] = UNREAD
            with suppress(Unreadable):
                found[name] = UNREAD if path.is_symlink() else load(str(path))
    return found
