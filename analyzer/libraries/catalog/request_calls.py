"""The calls that make a request, by qualified name. The library models and the locator share these patterns."""

import re

SDK = re.compile(
    r"(?<!\.threads)\.messages(?:\.with_\w+_response)?\.(?P<batch>batches(?:\.with_\w+)?\.)?"
    r"(?P<method>a?create|stream|parse|count_tokens|tool_runner|thread)$"
)
LITELLM = re.compile(
    r"^(?:litellm\.(?:main\.|(?:router\.)?Router\(\)\.)?|any_llm\.(?:AnyLLM\.create\(\)\.)?)"
    r"a?completion(?:_with_retries)?$"
)
"""Also matches any-llm's `completion`, which has the same shape."""
ANY_LLM = re.compile(r"^any_llm\.(?:AnyLLM\.create\(\)\.)?a?messages$")
MODEL_THEN_MESSAGES = (LITELLM, ANY_LLM)
"""The libraries' functions whose first parameters are `model` and `messages`. The locator takes each for a request."""
UNSEEN_ROUTER = re.compile(r"\.a?completion$")
"""Matches `completion` on a client whose construction was not seen, in a file that uses LiteLLM or any-llm."""
CHAT_COMPLETIONS = re.compile(r"completions\.(?:create|parse)$")
CONVERSE = re.compile(r"\.converse(?:_stream)?$")


def is_sdk_turn(name: str) -> bool:
    """Whether the name is that of an SDK call that is answered with a reply."""
    match = SDK.search(name)
    return match is not None and not match["batch"] and match["method"] not in ("count_tokens", "thread")
