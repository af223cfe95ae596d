"""The ways to the API. Each module says where one library keeps its system, tools, messages, model and reply."""

from prefixlint.analyzer.interpret.machine import Machine
from prefixlint.analyzer.models.llm import (
    agent_sdk,
    any_llm,
    bedrock,
    http,
    langchain,
    litellm,
    pydantic_ai,
    sdk,
    wrappers,
)
from prefixlint.analyzer.values.atoms import Unknown, Value
from prefixlint.analyzer.values.frames import Arguments

LIBRARIES = (wrappers, sdk, litellm, any_llm, langchain, pydantic_ai, bedrock, http, agent_sdk)


def call(m: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    for library in LIBRARIES:
        result: Value | None = library.call(m, callee, arguments)
        if result is not None:
            return result
    return None
