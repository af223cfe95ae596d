"""Times how long the guard takes to plan a request of 1 MB: from the program's bytes to those for the wire."""

import json
import statistics
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from prefixlint.guard import claude_guard

MODEL = "claude-fable-5-1"
TARGET_MS = 30
TOOLS = [
    {"name": f"tool_{n}", "description": "Does a thing. " * 30, "input_schema": {"type": "object"}} for n in range(20)
]


def encoded(history: list[Any]) -> bytes:
    """With a clock in the prompt, so that each request must be rewritten."""
    system = "Follow the rules.\n" * 1000 + f"It is {datetime.now().isoformat()}."
    return json.dumps({"model": MODEL, "system": system, "tools": TOOLS, "messages": history}).encode()


def planned(request: bytes) -> Any:
    plan = claude_guard._Plan(json.loads(request), MODEL, has_inline_tools=True)
    json.dumps(plan.body()).encode()
    return plan


def milliseconds(rounds: int) -> float:
    history: list[Any] = [{"role": "user", "content": "Begin."}]
    for n in range(rounds):
        thinking = {"type": "thinking", "thinking": "Consider. " * 30, "signature": f"{rounds}-{n}-" + "s" * 500}
        planned(encoded(history)).learn([thinking])
        call = {"type": "tool_use", "id": f"toolu_{n}", "name": "tool_0", "input": {"path": "a.py"}}
        result = {
            "type": "tool_result",
            "tool_use_id": f"toolu_{n}",
            "content": "A line.\n" * (110_000 // rounds - 125),
        }
        history += [{"role": "assistant", "content": [thinking, call]}, {"role": "user", "content": [result]}]
    times = []
    for _ in range(15):
        request, start = encoded(history), time.perf_counter()
        plan = planned(request)
        times.append(1000 * (time.perf_counter() - start))
        if plan.lost or len(request) < 1_000_000:
            raise SystemExit("the request lost thinking, or is too small")
    return statistics.median(times)


def rows() -> Iterator[str]:
    for rounds in (50, 200):
        taken = milliseconds(rounds)
        verdict = "met" if taken < TARGET_MS else "missed"
        work = f"The guard plans a request of 1 MB in {rounds} tool rounds, with a clock"
        yield f"| {work} | {taken:.0f} ms | | | {TARGET_MS} ms, {verdict} | |"


if __name__ == "__main__":
    print(*rows(), sep="\n")
