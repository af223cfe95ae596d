"""The parts of LangChain and LangGraph that are modelled. Any other function, method or argument loses the trail."""

import re

from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Function, Record, Unknown, Value, union
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import elements, things
from prefixlint.analyzer.libraries.models.frameworks import parts
from prefixlint.analyzer.libraries.models.frameworks.langchain import CHAT_MODEL, PASSED_ON

MODEL_SETTINGS = " ".join(PASSED_ON) + (
    " model model_name model_id model_provider model_kwargs default_headers max_tokens max_tokens_to_sample temperature"
    " top_p top_k stop stop_sequences effort output_config tool_choice streaming stream_usage disable_streaming timeout"
    " default_request_timeout max_retries api_key anthropic_api_key base_url anthropic_api_url api_base openai_api_key"
    " openai_api_base region_name credentials_profile_name client config project location provider rate_limiter"
    " callbacks tags metadata name verbose"
)
AGENT_SETTINGS = "model tools system_prompt prompt middleware pre_model_hook checkpointer store name debug version"
ARGUMENTS = {
    r"Chat(Anthropic|Bedrock|LiteLLM|OpenAI|OpenRouter)\w*|init_chat_model|bind": MODEL_SETTINGS,
    r"bind_tools": "tools tool_choice parallel_tool_calls strict",
    r"a?(invoke|stream)": f"input {MODEL_SETTINGS}",
    r"create(_react)?_agent": f"{AGENT_SETTINGS} state_schema context_schema",
    r"StateGraph": "state_schema context_schema config_schema input_schema output_schema",
    r"Command": "goto update resume",
    r"(System|Human|AI|Tool|Remove)Message": "content id name tool_call_id tool_calls status artifact",
    r"MessagesPlaceholder": "variable_name optional",
    r"(Chat)?PromptTemplate|from_(messages|template)": "messages template input_variables",
    r"RunnableWithMessageHistory": "runnable get_session_history input_messages_key history_messages_key",
    r"\w*ChatMessageHistory": "session_id url connection connection_string table_name key_prefix file_path",
    r"with_config": "config run_name tags metadata callbacks recursion_limit",
    r"with_structured_output": "schema method strict",
}
"""For each function or class, the keywords that are modelled or are known to change no prefix."""
WITH_ANY_ARGUMENTS = re.compile(
    r"partial|assign|format(_messages|_prompt)?|trim_messages|add_messages|convert_to_messages|messages_(from|to)_dict"
    r"|Runnable(Passthrough|Lambda|Config)|StrOutputParser|ToolNode|tools_condition|interrupt|get_stream_writer"
    r"|\w*(Saver|Store)|from_conn_string|RetryPolicy|with_(retry|fallbacks)|get_buffer_string|count_tokens_approximately"
    r"|get_num_tokens\w*|a?put|ClearToolUsesEdit"
    r"|(Summarization|ContextEditing|LLMToolSelector|\w*PromptCaching|(Model|Tool)(CallLimit|Retry))Middleware"
)
BUILDS_REQUESTS = re.compile(
    r"langgraph\.|langchain(_classic)?\.(agents|chains|memory|messages|prompts)\.|langchain_\w+\.(middleware|memory)\."
    r"|langchain_core\.(messages|prompts|runnables)\."
)
"""The modules that shape requests. Others, such as loaders and splitters, count only when handed messages."""


def check(machine: Machine, callee: Unknown, arguments: Arguments) -> None:
    name, given = callee.name.rpartition(".")[2], union(arguments.values)
    known = next((keywords for pattern, keywords in ARGUMENTS.items() if re.fullmatch(pattern, name)), None)
    if known is not None:
        parts.require_known(machine, arguments.node, arguments.named, known)
    elif not WITH_ANY_ARGUMENTS.fullmatch(name) and _bears_on_requests(callee, given):
        parts.lose_trail(machine, arguments.node)
    if name.endswith(("_agent", "ToolNode")) and _tools_update_state(machine, arguments):
        parts.lose_trail(machine, arguments.node)


def _bears_on_requests(callee: Unknown, given: Value) -> bool:
    owner, _, member = callee.name.rpartition("()")
    is_of_model = bool(CHAT_MODEL.search(f"{owner}()")) and member.count(".") == 1 and "invoke" not in owner
    is_core = bool(BUILDS_REQUESTS.match(callee.name)) and (not owner or bool(given.each(Function)))
    return (
        is_of_model
        or is_core
        or any(isinstance(thing, Record) and "role" in thing.fields for thing in things(given, 3))
    )


def _tools_update_state(machine: Machine, arguments: Arguments) -> bool:
    """Whether a tool mentions `Command`, which can do anything to the messages. Tool results are not followed."""
    tools = [tool for item in elements(union(arguments.values)) for tool in item.value.each(Function)]
    written = [(tool.wrapped or tool).node for tool in tools]
    return any(any(function.spelling("Command")) for function in written)
