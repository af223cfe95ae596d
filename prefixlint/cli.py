"""The command line."""

import gc
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from prefixlint import report, signals
from prefixlint.analyzer import VERSION, faults
from prefixlint.analyzer.frontend.source import garbage
from prefixlint.check import baseline, monorepo, settings, writing
from prefixlint.check.job import Options
from prefixlint.check.settings import FAIL_ON, UsageError
from prefixlint.check.workspace import absolute
from prefixlint.checks import RULES, explanations
from prefixlint.findings import Report
from prefixlint.report import text

FILE = click.Path(dir_okay=False, path_type=Path)


def _rules(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for value in given for name in value.split(",") if name.strip())


def _rule_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options = [
        click.option("--target-model", metavar="ID", help="Judge every Claude request as if it went to this model."),
        click.option("--select", multiple=True, callback=_rules, metavar="RULE", help="Run only these rules."),
        click.option("--extend-select", multiple=True, callback=_rules, metavar="RULE", help="Run these rules too."),
        click.option("--ignore", multiple=True, callback=_rules, metavar="RULE", help="Do not run these rules."),
        click.option("--fail-on", type=click.Choice(FAIL_ON), help="Exit 1 at this severity.  [default: warning]"),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _exits(command: Callable[..., bool | None]) -> Callable[..., None]:
    """Exits 1 if the command returns true. Usage and internal errors exit 2, with one line and no traceback."""

    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            sys.exit(1 if command(**arguments) else 0)
        except (BrokenPipeError, click.ClickException):
            raise
        except (UsageError, OSError) as error:
            say(f"prefixlint: {error}")
        except Exception as error:
            say(f"prefixlint: {faults.internal(error)}")
        sys.exit(2)

    return guarded


def say(message: str) -> None:
    click.echo(text.printable(message), err=True)


def emit(content: str, output: Path | None, errors: str = "backslashreplace") -> None:
    data = content.encode(errors=errors)
    if output:
        output.write_bytes(data)
    else:
        click.echo(data, nl=False)


def _colour(output: Path | None) -> bool:
    return not output and sys.stdout.isatty() and not os.environ.get("NO_COLOR")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="prefixlint")
def main() -> None:
    """Find and fix edits to the prefix of a Claude conversation."""
    gc.set_threshold(200_000, 20, 100)  # Collect rarely: nearly every object lives until the end of the run.


@main.command()
@click.argument("paths", nargs=-1)
@click.option("--fix", is_flag=True, help="Apply the safe fixes.")
@click.option("--unsafe-fixes", is_flag=True, help="With --fix or --diff, include the other fixes.")
@click.option("--diff", is_flag=True, help="Print the fixes as a patch, and write nothing.")
@click.option("--at", metavar="PATH:LINE", help="With --fix or --diff, take this finding and what it depends on.")
@click.option("--format", "form", type=click.Choice(report.FORMATS), default="text", help="How to print findings.")
@click.option("--output", type=FILE, help="Write the results to this file.")
@_rule_options
@click.option("--since", metavar="REF", help="Report only what is new since the merge base with REF.")
@click.option("--baseline", "known", type=FILE, help="Leave out the findings in this file.")
@click.option("--no-baseline", is_flag=True, help="Do not use the baseline that the settings name.")
@click.option("--write-baseline", type=FILE, help="Record the current findings in this file.")
@click.option("--require-coverage", is_flag=True, help="Exit 1 if the history of any request was not followed.")
@click.option("--stdin-filename", metavar="PATH", help="Check standard input as this file of its project.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.option("--jobs", type=click.IntRange(1), default=min(os.cpu_count() or 1, 8), help="Programs to check at once.")
@_exits
def check(paths: tuple[str, ...], form: str, output: Path | None, write_baseline: Path | None, **given: Any) -> bool:
    """Check files and folders; by default, the working directory."""
    fix, diff, known = given.pop("fix"), given.pop("diff"), given.pop("known")
    unsafe, since, cache = given.pop("unsafe_fixes"), given.pop("since"), not given.pop("no_cache")
    if (piped := given.pop("stdin_filename")) and (set(paths) - {"-"} or (fix and not diff)):
        raise UsageError("--stdin-filename takes no other path, and writes nothing: use --diff in place of --fix")
    if (at := given.pop("at")) and not ((fix or diff) and Path(at.rpartition(":")[0]).is_file()):
        raise UsageError("--at takes a file's PATH:LINE, and needs --fix or --diff")
    options = Options(fix or diff, unsafe, fix and not diff, since, cache, given.pop("jobs"), progress=True, at=at)
    needs_coverage, no_baseline = given.pop("require_coverage"), given.pop("no_baseline")
    given["baseline"] = known and str(known.absolute())

    def adjusted(found: settings.Settings) -> settings.Settings:
        chosen = found.overridden(**given)
        return replace(chosen, baseline=None) if write_baseline or no_baseline else chosen

    garbage.take_over()
    unsaved = {absolute(piped): sys.stdin.buffer.read()} if piped else {}
    parts = monorepo.split([piped] if piped else paths or ["."], Path.cwd(), adjusted, unsaved)
    if write_baseline:  # A hook checks each staged file by name, so the baseline needs findings in tests too.
        parts = [(replace(files, walked=set()), chosen) for files, chosen in parts]
    with signals.waiting_for(writing.BUSY):
        result, fails = monorepo.run_parts(parts, options)
    _tell(result, "Would fix" if diff else "Fixed")
    if write_baseline:
        write_baseline.write_text(baseline.dump(result.findings), encoding="utf-8", newline="\n")
        say(f"Recorded {text.count(len(result.findings), 'finding')} in {write_baseline}.")
        return bool(result.errors)
    if diff:
        emit(result.patch, output, "surrogateescape")
        say(f"{text.count(len(result.findings), 'finding')} would remain.")
    else:
        emit(report.render(result, form, _colour(output)), output)
    return fails or (needs_coverage and not result.is_covered)


def _tell(result: Report, verb: str) -> None:
    for error in result.errors:
        say(f"{error.path}: {error.message}")
    fixes = [(finding, finding.fix) for finding in result.fixed if finding.fix]
    told = set()
    for finding, fix in fixes:
        say(f"{verb} {text.place(finding)} {finding.rule}: {fix.title}. {fix.note * (fix.note not in told)}".strip())
        told.add(fix.note)
    for path in sorted({path for _, fix in fixes for path in fix.creates}):
        say(text.new_file(path))


@main.command()
@click.argument("paths", nargs=-1)
@click.option("--diff", is_flag=True, help="Print the change as a patch, and write nothing.")
@_exits
def guard(paths: tuple[str, ...], diff: bool) -> bool:
    """Put the guard on each Claude client, and renew older copies of it."""
    from prefixlint.guard import command

    with signals.waiting_for(writing.BUSY):
        outcome = command.guard(paths or ["."], write=not diff)
    if diff:
        emit(outcome.patch, None, "surrogateescape")
    for line in (*outcome.changes, *outcome.failures):
        say(line)
    return bool(outcome.failures)


@main.command()
@click.argument("place", metavar="PATH[:LINE]")
@_exits
def trace(place: str) -> None:
    """Show what is believed about the requests in a file, or about the one on a line."""
    from prefixlint.check import beliefs

    emit("".join(text.printable(line) + "\n" for line in beliefs.lines(place)), None)


@main.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Editors pass it; stdio is the only transport.
@click.option("--clientProcessId", hidden=True, expose_value=False)  # Unused: the server exits when stdin closes.
@_exits
def server() -> bool:
    """Run a language server on standard input and output."""
    if not find_spec("pygls"):
        raise UsageError("the language server needs the `server` extra: pip install 'prefixlint[server]'")
    from prefixlint.server.protocol import create

    language_server = create()
    language_server.start_io()
    return not language_server.was_shut_down


@main.command()
@click.argument("rule", required=False)
@_exits
def explain(rule: str | None) -> None:
    """Explain a rule, or list them all."""
    if rule:
        settings.require("rule", rule, RULES)
        emit(f"# {rule}\n\n{explanations.page(rule)}", None)
    else:
        emit("".join(f"{name:21}{explanations.summary(name)}\n" for name in RULES), None)


@main.command()
@click.argument("repositories", nargs=-1, metavar="[REPO]...")
@click.option("--from", "listed", type=FILE, help="A file with one path or git URL a line.")
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The results folder.")
@click.option("--fix", is_flag=True, help="Write each repository's safe fixes as a patch.")
@click.option("--unsafe-fixes", is_flag=True, help="With --fix, include the other fixes.")
@_rule_options
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--jobs", type=click.IntRange(1), default=min(os.cpu_count() or 1, 8), help="Repositories at a time.")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), default=600, help="Seconds for one repository.")
@_exits
def sweep(repositories: tuple[str, ...], listed: Path | None, out: Path, **given: Any) -> bool:
    """Check many repositories, and write a report and patches."""
    from prefixlint.sweep import command

    return command.sweep(repositories, listed, out, say=say, **given)


@main.command()
@click.argument("capture", type=click.File("rb"))
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", help="How to print findings.")
@click.option("--output", type=click.File("wb"), default="-", help="Write the results to this file.")
@_rule_options
@_exits
def audit(capture: Any, form: str, output: Any, **given: Any) -> bool:
    """Check captured requests: one JSON body a line, a HAR file or a VCR cassette."""
    from prefixlint.audit import command

    return command.audit(capture, output, form, settings.for_paths(()).overridden(**given), say)


@main.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--offline", is_flag=True, help="Answer from a local stand-in that applies the contract. Needs no key.")
@click.option("--call-tool", "tools", multiple=True, metavar="NAME", help="Let the stand-in call this tool; * for all.")
@click.option("--allow-host", "allowed", multiple=True, metavar="HOST", help="Offline, stop no request to this host.")
@click.option("--allow-real-thinking", is_flag=True, help="Offline, continue a conversation that the API signed.")
@click.option("--provoke", is_flag=True, help="Offline, push the program down its rare paths.")
@click.option("--scenario", "script", type=FILE, help="Offline, give the replies in this TOML file first.")
@click.option("--relay", is_flag=True, help="Record through a loopback relay to the API, for any language.")
@click.option("--capture", type=FILE, help="Keep the requests in this file, for `audit`.")
@click.option("--format", "form", type=click.Choice(report.FORMATS), default="text", help="How to print findings.")
@click.option("--output", type=FILE, help="Write the results to this file.")
@_rule_options
@_exits
def run(command: tuple[str, ...], offline: bool, relay: bool, form: str, output: Path | None, **given: Any) -> bool:
    """Run a command, and check the requests that it sends to Claude."""
    from prefixlint.runtime import command as runtime
    from prefixlint.runtime import scenario
    from prefixlint.runtime.stand_in import StandIn

    capture, tools, allowed, provoke, script = map(given.pop, ("capture", "tools", "allowed", "provoke", "script"))
    needs_offline = {"--call-tool": tools, "--allow-host": allowed, "--provoke": provoke, "--scenario": script}
    needs_offline["--allow-real-thinking"] = allows_real = given.pop("allow_real_thinking")
    for name in (name for name, value in needs_offline.items() if value and not offline):
        raise UsageError(f"{name} needs --offline")
    if relay and offline:
        raise UsageError("--relay passes requests on to the API, so it cannot go with --offline")
    if output:
        emit("", output)  # Fail now, not after the whole run, if the path cannot be written.
    chosen = settings.for_paths(()).overridden(**given)
    replies = scenario.load(script) if script else []
    stand_in = StandIn(chosen.target_model, tools, provoke, replies, allows_real) if offline else None
    result = runtime.run(command, chosen, runtime.Network(stand_in, allowed, relay), capture, say)
    _tell(result, "")
    for line in text.run_lines(result) if form not in ("text", "json") else ():
        say(line)
    emit(report.render(result, form, _colour(output)), output)
    return result.fails(chosen.fail_on)
