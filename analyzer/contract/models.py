"""Models, betas and platforms, read from `api.toml`."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import tomli

MISMATCH = "The block is bound to a different conversation"
THINKING = frozenset({"thinking", "redacted_thinking"})
FAMILIES = ("opus", "sonnet", "haiku", "fable", "mythos", "instant")
MODEL_ID = re.compile(
    rf"claude-(?:([a-z]+)-)?v?(\d{{1,2}})(?!\d)(?:[-.](\d{{1,2}})(?!\d))?(?:-({'|'.join(FAMILIES)}))?"
)
"""Captures a model id's family and version. Old ids, and some gateways, put the version first."""
UNVERSIONED = "mythos-preview"
CLAUDE = re.compile(r"claude|anthropic|opus|sonnet|haiku|fable|mythos", re.I)
OTHER_VENDOR = re.compile(
    r"gpt|openai|\bo[134]\b|gemini|gemma|llama|mi[sx]tral|deepseek|qwen|grok|groq|glm-|kimi|moonshot|minimax"
    r"|command-|cohere|amazon\.|nova-|phi-?\d|google|vercel|zhipu|baidu|dashscope|cerebras|volcano|inworld|\bxai",
    re.I,
)


@dataclass(frozen=True)
class Model:
    id: str
    checks: bool
    thinks: bool
    always_thinks: bool
    system_role: bool
    compacts: bool


@cache
def _facts() -> dict[str, Any]:
    return tomli.loads(Path(__file__).with_name("api.toml").read_text(encoding="utf-8"))


@cache
def model(name: str) -> Model:
    """Looks up a model's behaviour, under any platform's spelling. An empty name stands for an unresolved model."""
    rows = _facts()["models"]
    row = rows[-1] if UNVERSIONED in name else rows[0]
    if match := MODEL_ID.search(name.lower()):
        family, version = match[1] or match[4], [int(match[2]), int(match[3] or 0)]
        covers = (
            row for row in rows if version >= row["since"] and (family or "opus") in (row["families"] or FAMILIES)
        )
        row = next(covers, row)
    return Model(name, row["checks"], row["thinks"], row["always_thinks"], row["system_role"], row["compacts"])


def takes_prefill(target: Model) -> bool:
    match = MODEL_ID.search(target.id.lower())
    return bool(match and [int(match[2]), int(match[3] or 0)] < _facts()["no_prefill_since"])


def compacts_on(platform: str, target: Model) -> bool:
    """Whether the model is known to support threshold compaction on this platform."""
    return bool(target.id and target.compacts and re.search(_facts()["compaction"].get(platform, ""), target.id))


def heeds_system_messages(target: Model) -> bool:
    """Whether a system message can overrule the `system` parameter on this model.

    Sonnet 5.5 was seen not to allow that, and both it and Haiku 5.5 may suspect an injection.
    """
    return (
        bool(target.id)
        and target.system_role
        and not re.search(r"(sonnet|haiku)-5[-.]5|5[-.]5-(sonnet|haiku)", target.id)
    )


@lru_cache(maxsize=20_000)
def is_other_vendor(name: str) -> bool:
    return bool(OTHER_VENDOR.search(name)) and not CLAUDE.search(name)


def betas_for(feature: str) -> list[str]:
    """The betas that allow a feature; none if it needs none."""
    return list(_facts()["betas"].get(feature, []))


def platform_has(platform: str, feature: str) -> bool:
    return feature not in _facts()["missing"].get(platform, [])


def first_sdk(feature: str) -> tuple[int, int]:
    major, minor = _facts()["sdk"].get(feature, (0, 0))
    return major, minor
