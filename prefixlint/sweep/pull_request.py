"""The text of the pull request for one repository's patch."""

import shlex

from prefixlint.report.markdown import fence, prose
from prefixlint.report.text import count
from prefixlint.sweep import states
from prefixlint.sweep.job import Result
from prefixlint.sweep.summary import Json, fate

WHY = (
    "Claude binds each thinking block to everything sent before it. A request that changes any of that loses its "
    "prompt cache, and a current model refuses it with a 400."
)
STORED = (
    "A conversation that is resumed across this change is refused if its `system` or `tools` now differ, unless the "
    "request has the guard. Where it has not, let those conversations end, or strip their thinking."
)


def place(where: Json) -> str:
    cell = f"cell {where['cell']}:" if where.get("cell") else ""
    return f"{where['path']}:{cell}{where['line']}"


def by_hand(finding: Json) -> str:
    why = f" It has no fix: {finding['declined']}." if finding["declined"] else ""
    return f"{finding['advice']}{why}"


def render(result: Result) -> str:
    fixed = [finding for finding in result["findings"] if finding["fixed"]]
    moves_prompt = any(finding["rule"].startswith(("system", "tools")) for finding in fixed)
    changes = [*result["changes"], *[STORED] * moves_prompt]
    sections = {
        "What was wrong": [f"`{place(finding)}`: {finding['message']}." for finding in fixed],
        "What changes in behaviour": changes
        or ["Nothing: the model is shown the same, and the program does the same."],
        "What is left": _left(result) or ["Nothing."],
    }
    parts = [f"# Keep Claude conversations append-only\n\n{WHY} This fixes {count(len(fixed), 'place')}."]
    parts += [f"## {title}\n\n" + "\n".join(f"- {prose(line)}" for line in lines) for title, lines in sections.items()]
    return "\n\n".join([*parts, _proof(result)]) + "\n"


def _left(result: Result) -> list[str]:
    followed, sites = states.coverage(result)
    lines = [
        f"`{place(finding)}`: {finding['message']}. {by_hand(finding)}"
        for finding in result["findings"]
        if fate(finding) in ("fixable", "left")
    ]
    return lines + [f"{sites - followed} of {count(sites, 'request site')} could not be traced."] * (followed < sites)


def _proof(result: Result) -> str:
    target = ["--target-model", result["target_model"]] if result["target_model"] else []
    command = shlex.join(["prefixlint", "run", "--offline", *target, "--", "python", "YOUR_PROGRAM.py"])
    how = "Run a conversation of several turns before and after this change. It needs no API key."
    tools = "Add `--call-tool NAME` for each tool that is safe to call, to try the tool loop too."
    return "\n\n".join(["## How to prove it", how, fence(command, "sh"), tools])
