"""The check of one program, and its outcome. Both can be sent to another process."""

from dataclasses import dataclass, field

from prefixlint.analyzer.frontend.project import Layout
from prefixlint.analyzer.frontend.reader import Reader
from prefixlint.check.baseline import Known
from prefixlint.check.cache import Entry
from prefixlint.check.settings import Settings
from prefixlint.check.workspace import Workspace
from prefixlint.findings import Report


@dataclass(frozen=True)
class Options:
    fix: bool = False
    unsafe: bool = False
    write: bool = False
    since: str | None = None
    cache: bool = True
    jobs: int = 1
    progress: bool = False
    at: str | None = None
    """`PATH:LINE` of the one finding to fix."""
    reader: Reader | None = None
    """A reader that outlives the run, so that parsed files are reused."""


@dataclass(eq=False)
class Job:
    workspace: Workspace
    """The workspace, narrowed to the files of this program."""
    settings: Settings
    options: Options
    layout: Layout
    checks_syntax: bool
    known: list[Known]
    released: dict[str, list[str]]
    """The strings of `system` and `tools` at the base commit, by the file that sends them."""
    last: Entry = field(default_factory=Entry)
    changed: set[str] = field(default_factory=set)
    """The files that differ from those of `last`."""
    imports: dict[str, list[str]] = field(default_factory=dict)
    """The names that each file imports, if dividing the project has found them."""

    @property
    def size(self) -> int:
        return sum(map(len, self.workspace.files.values()))


@dataclass(frozen=True)
class Outcome:
    report: Report
    changed: dict[str, bytes]
    """The files after the fixes."""
    entry: Entry
    """The cache entry that records what the report depends on."""
