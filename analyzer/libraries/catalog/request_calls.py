"""The calls that make a request, by qualified name. The trace's models and the locator both ask here."""

import re

SDK = re.compile(
    r"(?<!\.threads)\.messages(?:\.with_\w+_response)?\.(?P<batch>batches(?:\.with_\w+)?\.)?"
    r"(?P<method>a?create|stream|parse|count_tokens|tool_runner|thread)$"
)
LITELLM = re.compile(
    r"^(?:litellm\.(?:main\.|(?:router\.)?Router\(\)\.)?|any_llm\.(?:AnyLLM\.create\(\)\.)?)"
    r"a?completion(?:_with_retries)?$"
)
"""any-llm has a `completion` of the same shape."""
ANY_LLM = re.compile(r"^any_llm\.(?:AnyLLM\.create\(\)\.)?a?messages$")
UNSEEN_ROUTER = re.compile(r"\.a?completion$")
"""On a client that was not seen being made, in a file that uses such a library."""
CHAT_COMPLETIONS = re.compile(r"completions\.(?:create|parse)$")
CONVERSE = re.compile(r"\.converse(?:_stream)?$")


def is_sdk_turn(name: str) -> bool:
    """Whether it is a call of the SDK that is answered with a reply."""
    match = SDK.search(name)
    return match is not None and not match["batch"] and match["method"] not in ("count_tokens", "thread")
