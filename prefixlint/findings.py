"""Results as plain data. Paths are relative to the working directory; lines and columns count from 1."""

from dataclasses import dataclass, field
from typing import Any

from prefixlint.checks.rule import SEVERITIES

JSON_VERSION = 1


@dataclass(frozen=True)
class Related:
    path: str
    line: int
    message: str
    cell: int | None = None


@dataclass(frozen=True)
class TextEdit:
    """A replacement of a span of text. Columns count code points, and the end is exclusive."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    text: str
    cell: int | None = None


@dataclass(frozen=True)
class Fix:
    safety: str
    title: str
    edits: tuple[TextEdit, ...]
    note: str = ""
    """What an unsafe fix changes."""
    diff: str = ""
    creates: tuple[str, ...] = ()
    """The paths of the files that the fix creates. Each gets its content from a single edit."""


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: str
    message: str
    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    related: tuple[Related, ...]
    fix: Fix | None
    fingerprint: str
    advice: str = ""
    declined: str = ""
    """Why there is no fix."""
    code: str = ""
    """The whole lines that the finding is on."""
    cell: int | None = None
    """In a notebook, the cell that `line` counts within."""
    flow: tuple[Related, ...] = ()
    """The steps from the cause to the request."""
    assumes: tuple[str, ...] = ()
    seen: str = ""
    """What `prefixlint run` observed: the request, and how it differs from the previous one."""


@dataclass(frozen=True)
class RequestSite:
    path: str
    line: int
    status: str
    """`followed`, `one-shot` or `unfollowed`."""
    reason: str
    cell: int | None = None


@dataclass(frozen=True)
class FileError:
    path: str
    message: str


@dataclass(frozen=True)
class RunSummary:
    requests: int
    confirmed: tuple[str, ...]
    """The fingerprints of the static findings that the run confirmed."""
    unconfirmed: tuple[Related, ...]
    unreached: tuple[RequestSite, ...]
    exit_code: int = 0
    dropped: tuple[Related, ...] = ()
    """The requests from which the guard had to drop thinking, with how much and why."""


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...] = ()
    errors: tuple[FileError, ...] = ()
    files: int = 0
    parsed: int = 0
    conversations: int = 0
    fixed: tuple[Finding, ...] = ()
    known: int = 0
    """Findings left out because a baseline or the base commit has them."""
    patch: str = field(default="", repr=False)
    """The fixes of all the findings in `fixed`, as one patch for `git apply`."""
    requests: tuple[RequestSite, ...] = ()
    run: RunSummary | None = None

    @property
    def is_covered(self) -> bool:
        return all(site.status != "unfollowed" for site in self.requests)

    def fails(self, fail_on: str = "warning") -> bool:
        return bool(self.errors) or any(finding.severity in failing(fail_on) for finding in self.findings)

    def to_json(self) -> dict[str, Any]:
        summary = {"files": self.files, "parsed": self.parsed, "conversations": self.conversations}
        return {
            "version": JSON_VERSION,
            "findings": plain(self.findings),
            "requests": plain(self.requests),
            "errors": plain(self.errors),
            "summary": {**summary, "fixed": len(self.fixed), "known": self.known},
            **({"run": plain(self.run)} if self.run else {}),
        }


def failing(fail_on: str) -> tuple[str, ...]:
    return SEVERITIES[SEVERITIES.index(fail_on) :] if fail_on in SEVERITIES else ()


def plain(value: Any) -> Any:
    """Converts dataclasses and tuples to JSON data. `cell` is included only for notebooks."""
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    if hasattr(value, "__dataclass_fields__"):
        return {key: plain(item) for key, item in vars(value).items() if key != "cell" or item}
    return value


def from_plain(data: dict[str, Any]) -> Report:
    """The inverse of `plain`, for a report in which nothing was fixed."""

    def fix(fields: dict[str, Any]) -> Fix:
        edits = tuple(TextEdit(**edit) for edit in fields["edits"])
        return Fix(**{**fields, "edits": edits, "creates": tuple(fields["creates"])})

    def finding(fields: dict[str, Any]) -> Finding:
        places = {key: tuple(Related(**place) for place in fields[key]) for key in ("related", "flow")}
        return Finding(
            **{**fields, **places, "assumes": tuple(fields["assumes"]), "fix": fields["fix"] and fix(fields["fix"])}
        )

    errors = tuple(FileError(**error) for error in data["errors"])
    requests = tuple(RequestSite(**site) for site in data["requests"])
    parts = {"findings": tuple(map(finding, data["findings"])), "errors": errors, "requests": requests, "fixed": ()}
    return Report(**{**data, **parts})
