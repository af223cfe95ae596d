"""Agent frameworks, which keep the history or build the request themselves. One module models one library."""

from collections.abc import Callable

from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Unknown, Value
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.libraries.models.frameworks import (
    adk,
    agent_sdk,
    langchain,
    langchain_agents,
    langchain_messages,
    langchain_scope,
    langgraph,
    openai_agents,
    pydantic_ai,
    strands,
)

LIBRARIES: dict[str, tuple[Callable[[Machine, Unknown, Arguments], Value | None], ...]] = {
    "langchain": (langchain_scope.check, langchain_messages.call, langchain_agents.call, langchain.call),
    "langgraph": (langchain_scope.check, langchain_agents.call, langgraph.call),
    "operator.or_": (langchain.pipe,),
    "pydantic_": (pydantic_ai.call,),
    "strands": (strands.call,),
    "google.adk": (adk.call,),
    "agents.": (openai_agents.call,),
    "claude_agent_sdk": (agent_sdk.call,),
}
"""The handlers for each library, keyed by the prefix of the name that the import resolves to."""
PREFIXES = tuple(LIBRARIES)


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    if not callee.name.startswith(PREFIXES):
        return None
    models = (model for prefix, group in LIBRARIES.items() if callee.name.startswith(prefix) for model in group)
    return next((result for model in models if (result := model(machine, callee, arguments)) is not None), None)
