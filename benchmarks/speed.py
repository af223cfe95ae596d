"""Times prefixlint beside ruff and pcdlint, on packages from PyPI. The packages are read, never run."""

import asyncio
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import editor
import planning
from shapes import SHAPES

import prefixlint

RUNS = int(os.environ.get("RUNS", 3))
PLAIN = ["django==5.2.20"]
AGENTS = ["gptme==0.35.1", "nanobot-ai==0.3.5", "litellm==1.114.2"]
SMALL = [
    *("chatterchat==0.1.0", "hubble-cli==4.3.3", "lindwyrm==0.9.0", "lisette==0.1.37"),
    *("ratchet-harness==0.2.0", "sayacode==3.2.4", "tythan-code==1.0.0"),
]
"""Agents of under 20,000 lines."""
PARSE_ALL = "import libcst, pathlib\nfor path in pathlib.Path().rglob('*.py'): libcst.parse_module(path.read_bytes())"
FAR, ADAPTER = "litellm/llms/deepgram/common_utils.py", "gptme/llm/llm_anthropic.py"
REQUEST = re.compile(r"^( +)\w+ = [\w.]+\.messages\.create\(", re.M)
DEMO = Path(__file__).parent.parent / "corpus" / "demo"
CONVERSATION = """
def chat_{n}(client, questions):
    history = []
    for question in questions:
        history.append({{"role": "user", "content": question}})
        reply = client.messages.create(model="claude-fable-5-1", max_tokens={n} + 1024, messages=history[-20:])
        history.append({{"role": "assistant", "content": reply.content}})
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: int
    """The peak memory of the largest process."""
    cpu_seconds: float


@dataclass(frozen=True)
class Command:
    folder: Path
    words: tuple[str, ...]
    prepare: Callable[[], object] = lambda: None

    def measure(self) -> Usage:
        self.prepare()
        program = str(Path(sys.executable).with_name(self.words[0]))
        start = time.perf_counter()
        process = subprocess.Popen([program, *self.words[1:]], cwd=self.folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            raise SystemExit(f"{' '.join(self.words)} failed")
        megabytes = usage.ru_maxrss // (1024**2 if sys.platform == "darwin" else 1024)
        return Usage(time.perf_counter() - start, megabytes, usage.ru_utime + usage.ru_stime)


def compare(work: str, ours: Command, theirs: Command, target: float) -> str:
    """The two take turns, so that a busy machine slows both. The first turn only warms the disk and the cache."""
    turns = [(ours.measure(), theirs.measure()) for _ in range(RUNS + 1)][1:]
    time_ours, time_theirs = (statistics.median(turn[side].seconds for turn in turns) for side in (0, 1))
    return row(work, time_ours, time_theirs, target, f"{max(turn[0].megabytes for turn in turns)} MB")


def row(work: str, ours: float, theirs: float, target: float, memory: str) -> str:
    verdict = "met" if ours / theirs <= target else "missed"
    cells = [work, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}", f"{target:g}, {verdict}", memory]
    return f"| {' | '.join(cells)} |"


def install(folder: Path, packages: list[str]) -> Path:
    options = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", "--ignore-requires-python"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, "--target", str(folder), *packages], check=True)
    return folder


def generate(folder: Path, files: int, conversations: int) -> Path:
    folder.mkdir()
    for file in range(files):
        functions = (CONVERSATION.format(n=file * conversations + n) for n in range(conversations))
        (folder / f"bot_{file}.py").write_text("import anthropic\n" + "".join(functions))
    return folder


def with_edit(folder: Path, program: str) -> Path:
    folder.mkdir()
    (folder / "bot.py").write_text(program)
    if "history-truncated" not in {finding.rule for finding in prefixlint.check_paths([folder], cache=False).findings}:
        raise SystemExit(f"{folder.name}: the edit is lost")
    return folder


def add_comment(path: Path) -> None:
    with path.open("a") as file:
        file.write(f"# {time.time_ns()}\n")


def with_statement(text: str) -> str:
    """Ahead of the first request, so that all that is known of that request must be found again."""
    edited, count = REQUEST.subn(rf"\1edited = {time.time_ns()}\n\g<0>", text, count=1)
    if not count:
        raise SystemExit("the file makes no request")
    return edited


def add_statement(path: Path) -> None:
    path.write_text(with_statement(path.read_text(encoding="utf-8")), encoding="utf-8")


def in_editor(path: Path, theirs: Command, target: float) -> str:
    samples = asyncio.run(editor.samples(path, with_statement, RUNS + 1))[1:]
    ours = statistics.median(sample.seconds for sample in samples)
    other = statistics.median(theirs.measure().seconds for _ in range(RUNS))
    return row(
        "The same edit in a running server, until diagnostics arrive",
        ours,
        other,
        target,
        f"{samples[-1].megabytes} MB",
    )


def server_memory(path: Path) -> str:
    """Python's allocator needs some edits to settle, so only the second half of the run counts."""
    sizes = [sample.megabytes for sample in asyncio.run(editor.samples(path, with_statement, 300))]
    halfway, last = max(sizes[:150]), max(sizes)
    verdict = "met" if last - halfway <= 2 else "missed"
    return f"| The server's memory after 300 edits, against 150 | {last} MB | {halfway} MB | | level, {verdict} | |"


def against_parsing(scratch: Path) -> Iterator[str]:
    """CPU time for each small package, cold, against that of libcst parsing all its files."""
    times = {}
    for package in SMALL:
        folder = install(scratch / package, [package])
        ours = Command(folder, ("prefixlint", "check", "--no-cache", "--target-model", "claude-fable-5-1", "."))
        theirs = Command(folder, ("python", "-I", "-c", PARSE_ALL))
        turns = [(ours.measure().cpu_seconds, theirs.measure().cpu_seconds) for _ in range(RUNS)]
        times[package] = [statistics.median(side) for side in zip(*turns, strict=True)]
    total_ours, total_theirs = map(sum, zip(*times.values(), strict=True))
    yield row(f"{len(SMALL)} small agents, cold, CPU against libcst's parse", total_ours, total_theirs, 2, "")
    worst = max(times, key=lambda package: times[package][0] / times[package][1])
    yield row(f"The worst of them, {worst}", *times[worst], 4, "")


def rows(scratch: Path) -> Iterator[str]:
    yield from planning.rows()
    cache = scratch / "cache"
    os.environ["PREFIXLINT_CACHE_DIR"] = str(cache)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Installed tools are compiled once, not on every run.

    def cold(folder: Path) -> Command:
        return Command(folder, ("prefixlint", "check", "."), lambda: shutil.rmtree(cache, ignore_errors=True))

    def ruff(folder: Path) -> Command:
        return Command(folder, ("ruff", "check", "--no-cache", "."))

    plain, agents = install(scratch / "plain", PLAIN), install(scratch / "agents", AGENTS)
    yield compare("django, cold, against ruff", cold(plain), ruff(plain), 1)
    yield compare("gptme + nanobot-ai + litellm, cold, against ruff", cold(agents), ruff(agents), 8)
    for kind, edit, target in (
        ("a comment in a file away from a request", partial(add_comment, agents / FAR), 0.17),
        (f"a comment in `{ADAPTER}`", partial(add_comment, agents / ADAPTER), 1),
        ("a statement in its function that makes the request", partial(add_statement, agents / ADAPTER), 1),
    ):
        warm = Command(agents, ("prefixlint", "check", "."), edit)
        yield compare(f"The same, warm, after {kind}", warm, ruff(agents), target)
    yield in_editor(agents / ADAPTER, ruff(agents), 0.3)
    yield from against_parsing(scratch)
    small, file = shutil.copytree(DEMO, scratch / "small"), "desk/agent.py"
    hook, rival = Command(small, ("prefixlint", "check", file)), Command(small, ("pcdlint", file))
    yield compare("One file of `corpus/demo`, warm, against pcdlint", hook, rival, 1)
    for kind, change in (("a comment in that file", add_comment), ("a statement beside its request", add_statement)):
        yield compare(f"The same, after {kind}", replace(hook, prepare=partial(change, small / file)), rival, 2.5)
    yield server_memory(small / file)
    for work, sizes in {
        "500 files, cold, against 50": ((500, 1), (50, 1)),
        "500 conversations in one file, cold, against 50": ((1, 500), (1, 50)),
    }.items():
        large, little = (cold(generate(scratch / f"generated-{size}", *size)) for size in sizes)
        yield compare(work, large, little, 12)
    for work, shape in SHAPES.items():
        large, little = (cold(with_edit(scratch / f"{shape.__name__}-{size}", shape(size))) for size in (100, 10))
        yield compare(f"Ten times the {work}", large, little, 12)


def main() -> None:
    print("| Work | prefixlint | The other | Ratio | Target | Peak memory |\n|---|--:|--:|--:|---|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(Path(scratch)):
            print(row, flush=True)


if __name__ == "__main__":
    main()
