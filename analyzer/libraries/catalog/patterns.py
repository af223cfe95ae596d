"""The byte patterns by which each library's requests are spotted before anything is parsed."""

from dataclasses import dataclass

SDK_METHODS = frozenset({"create", "stream", "parse", "count_tokens", "tool_runner", "thread"})
SDK_RESOURCES = frozenset({"messages", "batches", "with_raw_response", "with_streaming_response"})


@dataclass(frozen=True)
class LibraryPattern:
    """How to spot a library's requests. Each pattern starts with plain text, which makes the search fast."""

    marks: tuple[bytes, ...]
    """Patterns of which at least one occurs in the file that sets the library up."""
    methods: frozenset[str] = frozenset()
    call: bytes = b""
    """A pattern in the file that makes the request. If set, files that import the marked file are searched too."""
    by_name: bool = False
    """Whether an importing file must use the name that the mark is assigned to."""
    package: bytes = b""
    """A pattern that the marked file must also contain, as must any file that it hands its chat model to."""
    needs_claude: bool = False
    """Whether the library is another vendor's, and so counts only in a program that names a Claude model."""
    is_gateway: bool = False
    """Like `needs_claude`, but a program that also calls Claude directly must name a route to Anthropic."""


COMPLETIONS = frozenset({"completion", "acompletion"})
OTHER_COMPLETIONS = frozenset({"completion_with_retries", "acompletion_with_retries", "acreate"})
LANGCHAIN = frozenset(
    {"invoke", "ainvoke", "stream", "astream", "astream_events", "compile", "create_agent", "create_react_agent"}
    | {"batch", "abatch", "batch_as_completed", "abatch_as_completed"}
)
AS_FUNCTION = rb"(?=[ \t]*(?:[(,)\]};#\\\r\n]|(?:as|if|else|or)\b|\Z))"
"""A lookahead for a function's name where it is called, imported or passed, as opposed to a word in a string."""
UNMODELLED = (
    *("ag2", "agent_framework", "agno", "autogen", "autogen_ext", "browser_use", "camel", "crewai", "deepagents"),
    *("dspy", "haystack_integrations", "livekit", "llama_index", "mirascope", "phi", "pipecat", "semantic_kernel"),
    "smolagents",
)
"""Agent libraries that are not modelled. Where one is given Claude, its requests are reported as not followed."""
CLAUDE_MODEL, API_HOST = rb"claude-\w", rb"api\.anthropic\.com"
ROUTED_MODEL = rb"anthropic/claude-|" + API_HOST
LIBRARY_PATTERNS = (
    LibraryPattern(
        (
            rb"messages(?:(?<!\.threads\.messages)[\s\\]*\.\s*(?:(?:create|stream|parse|count_tokens|tool_runner|thread)\b"
            rb"|batches\.c|with_[rs])|(?:(?<=client\.messages)|(?<=beta\.messages)|(?<=\)\.messages))\b(?![.\[]))",
        )
    ),
    LibraryPattern(
        (rb"litellm\b",), COMPLETIONS, rb"completion\b(?:(?<=\bcompletion)|(?<=\bacompletion))" + AS_FUNCTION
    ),
    LibraryPattern((rb"litellm\b",), OTHER_COMPLETIONS, rb"completion_with_retries\(|messages\.acreate\("),
    LibraryPattern((rb"any_llm\b",), COMPLETIONS | {"messages", "amessages"}),
    LibraryPattern(
        (
            rb"Chat(?:Anthropic|Bedrock|LiteLLM)(?<!\wChatAnthropic)",
            b"init_chat_model",
            rb"create_(?:react_)?agent\b(?<!def create_agent)",
        ),
        LANGCHAIN,
        rb"\.a?(?:invoke\b|stream\b|batch)|\.compile\(|create_(?:react_)?agent\(",
        package=rb"lang(?:chain|graph)",
    ),
    LibraryPattern((rb"\.astream_events\b",), LANGCHAIN, package=b"ChatAnthropic"),
    LibraryPattern(
        (b"ChatOpen(?:AI|Router)",), LANGCHAIN, rb"\.a?(?:invoke|stream)\b|\.compile\(|_agent\(", is_gateway=True
    ),
    LibraryPattern((rb"chat\.completions\.(?:create|parse)\b",), frozenset({"create", "parse"}), is_gateway=True),
    LibraryPattern(
        (b"pydantic_ai",),
        frozenset({"run", "run_sync", "run_stream", "run_stream_sync", "run_stream_events", "iter"}),
        rb"\.(?:run(?:_sync|_stream|\b)|iter\()",
    ),
    LibraryPattern((rb"strands(?:(?<=from strands)[\w.]* import|(?<=import strands)\b)",), frozenset({"Agent"})),
    LibraryPattern(
        (rb"google\.adk\b",),
        frozenset({"Agent", "LlmAgent", "run_async"}),
        rb"Agent\(|\.run_async\(",
        needs_claude=True,
    ),
    LibraryPattern(
        (rb"from agents import[^=]{0,400}?Runner",), frozenset({"run", "run_sync", "run_streamed"}), needs_claude=True
    ),
    LibraryPattern(
        (rb"\.converse(?:_stream)?\b", rb"\.invoke_model(?:_with_response_stream)?\b"),
        frozenset({"converse", "converse_stream", "invoke_model", "invoke_model_with_response_stream"}),
    ),
    LibraryPattern(
        (rb"/v1/messages/?[\"']", API_HOST),
        frozenset({"post", "Request"}),
        rb"\.post(?<!router\.post)(?<!app\.post)[(,]|urlopen\(",
        by_name=True,
    ),
    LibraryPattern(
        (rb"/v1/messages/?[\"']", API_HOST), frozenset({"request", "stream"}), rb"\.(?:request|stream)\(\s*.POST"
    ),
    LibraryPattern((b"ClaudeAgentOptions",), frozenset({"query", "ClaudeSDKClient"})),
)
