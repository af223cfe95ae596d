"""The assumptions that the analysis has to make. Each has a name, and a finding lists those that it rests on."""

import re
from functools import lru_cache

from prefixlint.analyzer.contract.models import CLAUDE, is_other_vendor

CALLED_AGAIN = "called-again"
FIELDS_VARY = "fields-vary"
CONFIGURED_FOR_CLAUDE = "configured-for-claude"
CHECKING_MODEL = "checking-model"
DISPATCH = "dispatch"
HANDED_ON = "handed-on"
HOSTED = "hosted"
STORE_BY_METHOD = "store-by-method"
SIGNATURES_KEPT = "signatures-kept"
BETWEEN_TURNS = "between-turns"
EVERY_BRANCH = "every-branch"

MEANINGS = {
    CALLED_AGAIN: "a function that the trace starts at is called again and again, on the same objects",
    FIELDS_VARY: "a field of a handler's input changes from turn to turn, unless it says who is talking",
    CONFIGURED_FOR_CLAUDE: "a setting that picks the vendor picks Claude",
    CHECKING_MODEL: "a model that could not be resolved checks its thinking",
    DISPATCH: "an object that was not seen being made is of the class whose method leads to a Claude request",
    HANDED_ON: "a function that is passed with arguments after it is called with them",
    HOSTED: "an agent that is built, and not seen being run, is given one question after another",
    STORE_BY_METHOD: "an object from outside loads what it was given to save",
    SIGNATURES_KEPT: "where an adapter reads a signature from a reply and sends one again, the history keeps it",
    BETWEEN_TURNS: "a command, a route or a callback runs between two requests of one conversation",
    EVERY_BRANCH: "code that was judged without a trace can run, whatever tests stand around it",
}

WHO = frozenset(
    {"user", "uid", "author", "sender", "username", "name", "email", "phone", "customer", "account", "member", "lead"}
    | {"chat", "channel", "guild", "session", "thread", "conversation", "room", "call", "sid"}
    | {"company", "tenant", "org", "organization", "workspace", "team", "project", "business"}
    | {"language", "locale", "lang", "timezone", "tz", "headers", "cookies"}
    | {"model", "client", "config", "settings", "bot", "app", "db"}
)
NAME_PARTS = frozenset({"first", "last", "full", "display", "agent", "assistant"})
WHAT = frozenset({"message", "msg", "request", "event", "update", "turn", "trace"})
SAVE_OR_LOAD = re.compile(r"(save|store|load|fetch)(?:_(\w+))?")
PLATFORMS = re.compile(r"bedrock|vertex|foundry", re.I)
VENDORS = re.compile(r"azure|google|ollama|openrouter|local|xai|vllm|huggingface|together|doubao|nvidia", re.I)


@lru_cache(maxsize=20_000)
def identifies_speaker(name: object) -> bool:
    """Whether a field or argument of this name is constant in a conversation: `user_id` is, `message_id` is not."""
    if not isinstance(name, str):
        return False
    *rest, last = name.lower().split("_")
    if last == "name" and rest:
        return rest[-1] in WHO | NAME_PARTS
    return last in WHO or (last == "id" and WHAT.isdisjoint(rest[-1:]))


@lru_cache(maxsize=20_000)
def is_claude(word: str) -> bool | None:
    """True if the word names Claude, False if it names another vendor, and None if it names no vendor."""
    if word.lower().rstrip("/-.") in ("anthropic", "claude"):
        return True
    is_other = not CLAUDE.search(word) and " " not in word and (is_other_vendor(word) or VENDORS.fullmatch(word))
    return False if is_other and len(word) < 24 else None
