"""Settings, from `prefixlint.toml` or `[tool.prefixlint]` in `pyproject.toml`."""

import difflib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import tomli

from prefixlint.checks import RULES

FILES = ("prefixlint.toml", "pyproject.toml")
FAIL_ON = ("error", "warning", "note", "never")
CHOICES = {"fail-on": FAIL_ON, "trim-strategy": ("server-compaction", "strip-thinking")}
RULE_LISTS = ("select", "extend-select", "ignore")
REQUEST_PARTS = ("messages", "system", "tools", "model")


class UsageError(Exception):
    """Bad settings or arguments; the message says which."""


@dataclass(frozen=True)
class Settings:
    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    fail_on: str = "warning"
    target_model: str | None = None
    trim_strategy: str = "server-compaction"
    baseline: str | None = None
    wrappers: Mapping[str, Mapping[str, str | int]] = field(default_factory=dict)
    folder: Path | None = None
    """What `exclude` and `baseline` are relative to; by default the working directory."""

    def __post_init__(self) -> None:
        for key in RULE_LISTS:
            for name in getattr(self, key.replace("-", "_")) or ():
                require("rule", name, RULES)
        for key, options in CHOICES.items():
            require(f"{key} value", getattr(self, key.replace("-", "_")), options)

    @property
    def rules(self) -> list[str]:
        chosen = [name for name, rule in RULES.items() if rule.default] if self.select is None else self.select
        return [name for name in RULES if name in (*chosen, *self.extend_select) and name not in self.ignore]

    def overridden(self, **given: Any) -> "Settings":
        """Applies the command line's values. Its `ignore` adds to the file's, and a rule that it selects is enabled."""
        changes = {key: value for key, value in given.items() if value}
        chosen = (*changes.get("select", ()), *changes.get("extend_select", ()))
        changes["ignore"] = (*(name for name in self.ignore if name not in chosen), *changes.get("ignore", ()))
        changes["extend_select"] = (
            *(() if "select" in changes else self.extend_select),
            *changes.get("extend_select", ()),
        )
        return replace(self, **changes)


KEYS = [setting.name.replace("_", "-") for setting in fields(Settings) if setting.name != "folder"]


def unknown(what: str, name: str, options: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name, list(options), 1, 0.3)
    return f"unknown {what} {name!r}; " + (f"did you mean {nearest[0]!r}?" if nearest else f"use {', '.join(options)}")


def require(what: str, name: str, options: Iterable[str]) -> None:
    if name not in options:
        raise UsageError(unknown(what, name, options))


def for_paths(paths: Iterable[str | Path]) -> Settings:
    """The nearest settings at or above the folder that holds all the paths, within its repository."""
    given = [Path(os.path.abspath(path)) for path in paths] or [Path.cwd()]
    start = Path(os.path.commonpath([path for path in given if path.drive == given[0].drive]))
    for folder in (start, *start.parents):
        if found := in_folder(folder):
            return found
        if (folder / ".git").exists():
            break
    return Settings()


def in_folder(folder: Path) -> Settings | None:
    for path in (folder / name for name in FILES):
        try:
            table = _table(path) if path.is_file() else None
            if table is not None:
                return Settings(
                    **{key.replace("-", "_"): _value(key, value) for key, value in table.items()}, folder=folder
                )
        except (UsageError, OSError, ValueError, RecursionError) as error:
            raise UsageError(f"{path}: {error}") from error
    return None


def _table(path: Path) -> dict[str, Any] | None:
    text = path.read_text(encoding="utf-8-sig")
    if path.name == "pyproject.toml" and "prefixlint" not in text:
        return None
    document = tomli.loads(text)
    tool = document.get("tool")
    table = tool.get("prefixlint") if isinstance(tool, dict) else None
    if table is not None and not isinstance(table, dict):
        raise UsageError("tool.prefixlint must be a table")
    return document if table is None and path.name == "prefixlint.toml" else table


def _value(key: str, value: Any) -> Any:
    require("key", key, KEYS)
    if key == "wrappers":
        return _wrappers(value)
    if key in (*RULE_LISTS, "exclude"):
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise UsageError(f"{key} must be a list of strings")
        return tuple(value)
    if not isinstance(value, str):
        raise UsageError(f"{key} must be a string")
    return value


def _wrappers(table: Any) -> Any:
    if not isinstance(table, dict) or not all(isinstance(entry, dict) for entry in table.values()):
        raise UsageError("wrappers must be a table with one table for each function")
    for name, parameters in table.items():
        for part, place in parameters.items():
            require(f"key of wrapper {name!r}", part, REQUEST_PARTS)
            if not isinstance(place, str | int):
                raise UsageError(f"wrapper {name!r}: {part} must be a parameter's name or position")
        if "messages" not in parameters:
            raise UsageError(f"wrapper {name!r} must name its messages parameter")
    return table
