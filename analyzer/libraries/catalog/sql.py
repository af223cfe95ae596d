"""Reads an SQL statement, which may be in any dialect and may have gaps where text is put in at run time."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sqlglot import exp

VERB = re.compile(r"[\s(]*(select|with|insert|replace|update|delete|create)\s", re.I)
CLAUSE = re.compile(r"\b(from|into|set|table)\b", re.I)
ROW_LIMIT = re.compile(r"LIMIT\b(?! (1|- 1|ALL|NULL)\b)|FETCH (FIRST|NEXT) (?!(1|ROWS?)\b)")
NOW = frozenset({"NOW", "CURRENT_TIMESTAMP", "CURRENT_DATE"})
DRIVER_PLACEHOLDER = re.compile(r"%s|\$\d+|%\((\w+)\)s")


class Slot(NamedTuple):
    """What a statement writes to a column."""

    text: str
    """The literal, or the name of the placeholder if it has one."""
    is_placeholder: bool


@dataclass(frozen=True)
class Statement:
    verb: str
    table: str
    columns: tuple[str, ...] = ()
    slots: tuple[Slot, ...] = ()
    is_upsert: bool = False
    is_newest_first: bool = False
    is_limited: bool = False
    """Whether a `SELECT` takes a number of rows other than 1 or all, or a `DELETE` spares some rows."""
    has_age_limit: bool = False
    """Whether a `SELECT` takes only rows that are newer than some time before now."""


@lru_cache(maxsize=1_000)
def statements(text: str) -> tuple[Statement, ...]:
    """Parses the statements in the text. Returns none if it is not SQL."""
    if not (VERB.match(text) and CLAUSE.search(text)):
        return ()
    import sqlglot  # Slow to import, and most programs have no SQL.

    # sqlglot knows `?` and `:name` in every dialect, and SQLite's spelling of an upsert.
    plain = DRIVER_PLACEHOLDER.sub(lambda match: f":{match[1]}" if match[1] else "?", text)
    plain = re.sub(r"(?i)^\s*replace\b", "INSERT OR REPLACE", plain)
    logging.getLogger("sqlglot").addFilter(_drop)
    try:
        trees = sqlglot.parse(plain, read="sqlite", error_level=sqlglot.ErrorLevel.IGNORE)
        words = [token.text.upper() for token in sqlglot.tokenize(plain, read="sqlite")]
    except (sqlglot.errors.SqlglotError, RecursionError):
        return ()
    finally:
        logging.getLogger("sqlglot").removeFilter(_drop)
    return tuple(statement for tree in trees if tree for statement in _read(tree, words))


def first_statement(text: str) -> Statement | None:
    return next(iter(statements(text)), None)


def _drop(record: logging.LogRecord) -> bool:
    """A log filter that keeps sqlglot's warnings about the analyzed program's SQL out of our output."""
    return False


def _read(tree: "exp.Expr", words: list[str]) -> Iterator[Statement]:
    from sqlglot import exp

    tables = [table.name for table in tree.find_all(exp.Table, bfs=False) if table.name]
    statement = Statement(tree.key, next(iter(tables), "?"))
    if isinstance(tree, exp.Insert) and (values := tree.find(exp.Values)) and values.expressions:
        is_upsert = "REPLACE" in words or tree.find(exp.OnConflict) is not None
        slots = tuple(map(_slot, values.expressions[0].expressions))
        yield replace(statement, columns=_column_names(tree.this), slots=slots, is_upsert=is_upsert)
    elif isinstance(tree, exp.Update):
        pairs = [pair for pair in tree.find_all(exp.EQ, bfs=False) if pair.this and pair.expression]
        columns, slots = tuple(pair.this.name for pair in pairs), tuple(_slot(pair.expression) for pair in pairs)
        yield replace(statement, columns=columns, slots=slots)
    elif isinstance(tree, exp.Delete):
        yield replace(statement, is_limited=not {"LIMIT", "OFFSET", "<", "<="}.isdisjoint(words))
    elif isinstance(tree, exp.Create):
        yield replace(statement, columns=_column_names(tree.this))
    elif isinstance(tree, exp.Query):
        sources = [source.name for source in tree.find_all(exp.From) if source.name]
        columns = tuple(column.output_name or "*" for column in tree.selects)
        yield _with_window(Statement("select", next(reversed(sources), "?"), columns), words)


def _column_names(schema: "exp.Expr | None") -> tuple[str, ...]:
    return tuple(column.name for column in schema.expressions) if schema else ()


def _slot(value: "exp.Expr") -> Slot:
    from sqlglot import exp

    placeholder = value.find(exp.Placeholder)
    return Slot(placeholder.text("this"), True) if placeholder else Slot(value.name or value.sql(), False)


def _with_window(select: Statement, words: list[str]) -> Statement:
    """Adds a query's limit and order. They are read from the tokens, since a gap in the text ends the tree early."""
    limits = [at for at in range(len(words)) if ROW_LIMIT.match(" ".join(words[at : at + 3]))]
    # Of nested queries, the order that counts is the one in which rows are limited.
    end = limits[0] if limits else len(words)
    start = max((at for at, word in enumerate(words[:end]) if word == "ORDER BY"), default=end)
    has_age_limit = any(word in (">", ">=") and _is_before_now(words[at + 1 : at + 6]) for at, word in enumerate(words))
    is_newest_first = "DESC" in words[start:end]
    return replace(select, is_limited=bool(limits), is_newest_first=is_newest_first, has_age_limit=has_age_limit)


def _is_before_now(words: list[str]) -> bool:
    """Whether the tokens subtract from the present time. `expires > NOW()` only asks if a row is still valid."""
    return not NOW.isdisjoint(words) and any(word.startswith("-") or word == "DATE_SUB" for word in words)
