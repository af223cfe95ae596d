"""prefixlint as a library. The names in `__all__` are public; everything in its modules and subpackages is not."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from prefixlint.analyzer import VERSION

if TYPE_CHECKING:
    from prefixlint.check.job import Options
    from prefixlint.check.settings import Settings, UsageError
    from prefixlint.findings import FileError, Finding, Fix, Related, Report, RequestSite, RunSummary, TextEdit

__all__ = [
    "FileError",
    "Finding",
    "Fix",
    "Related",
    "Report",
    "RequestSite",
    "RunSummary",
    "Settings",
    "TextEdit",
    "UsageError",
    "__version__",
    "check_paths",
    "check_sources",
    "render",
]
__version__ = VERSION
_Fixes = Literal["none", "safe", "unsafe"]

# Imports are deferred: the pytest plugin makes every pytest run import this package, and most need none of it.


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'prefixlint' has no attribute {name!r}")
    return getattr(
        import_module("prefixlint.check.settings" if name in ("Settings", "UsageError") else "prefixlint.findings"),
        name,
    )


def check_paths(
    paths: Iterable[str | Path], settings: Settings | None = None, *, fixes: _Fixes = "none", cache: bool = True
) -> Report:
    """Analyze files and folders, by default with the settings found beside them. Nothing is written to them."""
    from prefixlint.check import monorepo, session, workspace

    paths = [paths] if isinstance(paths, str) else list(paths)
    options = _options(fixes, cache)
    if settings:
        return session.check(workspace.from_paths(paths, settings, Path.cwd()), settings, options)[0]
    return monorepo.run_parts(monorepo.split(paths, Path.cwd(), lambda found: found), options)[0]


def check_sources(
    sources: Mapping[str, str | bytes], settings: Settings | None = None, *, fixes: _Fixes = "none"
) -> Report:
    """Analyze a project held in memory, as relative paths and their contents. The cache is not used."""
    from prefixlint.check import session, workspace
    from prefixlint.check.settings import Settings

    options = _options(fixes, cache=False)
    return session.check(workspace.from_sources(sources), settings or Settings(), options)[0]


def _options(fixes: _Fixes, cache: bool) -> Options:
    from prefixlint.check.job import Options
    from prefixlint.check.settings import require

    require("kind of fixes", fixes, get_args(_Fixes))
    return Options(fix=fixes != "none", unsafe=fixes == "unsafe", cache=cache)


def render(report: Report, format: str = "text") -> str:
    """The report in any format that `check --format` takes."""
    from prefixlint import report as formats
    from prefixlint.check.settings import require

    require("format", format, formats.FORMATS)
    return formats.render(report, format)
