"""Models of API clients. Each module knows where one library keeps its system, tools, messages, model and reply."""

from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Unknown, Value
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.libraries.models.llm import any_llm, bedrock, http, litellm, openai, sdk, wrappers

LIBRARIES = (wrappers, sdk, litellm, any_llm, openai, bedrock, http)


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    for library in LIBRARIES:
        result: Value | None = library.call(machine, callee, arguments)
        if result is not None:
            return result
    return None
