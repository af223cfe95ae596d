"""What to do about a finding, in the terms of the library that made the request."""

from prefixlint.checks import RULES

FRAMEWORK_ADVICE = {
    ("litellm", "system"): "Keep the leading system message constant; put what changes in the new user message.",
    ("litellm", "thinking"): "Store the reply's `thinking_blocks` along with its `content` and `tool_calls`.",
    ("langchain", "system"): "Keep the first `SystemMessage` constant; put what changes in the new `HumanMessage`.",
    ("langchain", "history"): (
        'Only append to the messages. To bound them, give `ChatAnthropic` both `betas=["compact-2026-01-12"]` and '
        '`context_management={"edits": [{"type": "compact_20260112"}]}`.'
    ),
    ("langchain", "beta"): "Add it to the chat model's `betas`; LangChain does not.",
    ("langchain", "tools"): "Offer the same tools on every call: all that the conversation may need.",
    (
        "langchain",
        "ephemeral",
    ): "Keep it in the messages, as part of the `HumanMessage`; LangChain sends no `clear_at`.",
    ("langchain", "system-misplaced"): "Give the prompt once, first; put a later `SystemMessage` behind the question.",
    ("langchain", "thinking"): "Store the `AIMessage` that `invoke` returned.",
    ("pydantic-ai", "system"): "Keep `instructions` constant; put what changes in the user prompt or in a tool.",
    ("pydantic-ai", "history"): "Pass the history whole, or drop each `ThinkingPart` of the messages that you keep.",
    ("chat-openai", "thinking"): "`ChatOpenAI` drops Claude's thinking; give `ChatAnthropic` the gateway's address.",
    ("openai", "system"): "Keep the leading system message constant; put what changes in the new user message.",
    ("openai", "thinking"): "Store the reply's `message.model_dump(exclude_none=True)`, which has its thinking.",
    ("openai", "tools"): 'Pass the same `tools` with every request, and `tool_choice="none"` where none may be called.',
    ("pydantic-ai", "ephemeral"): "Add it in `process_history`, whose result is kept, or return it from a tool.",
    ("pydantic-ai", "tools"): "Give every run of a conversation the same toolsets; refuse a call inside the tool.",
    ("strands", "history"): "Pass `conversation_manager=NullConversationManager()`, and shorten results in the tool.",
    ("strands", "system"): "Keep `system_prompt` constant for a session; put what changes in the prompt.",
    ("adk", "ephemeral"): "Use `LoadMemoryTool`, whose results stay in the session, in place of `PreloadMemoryTool`.",
    ("adk", "system"): "Keep `instruction` constant for a session; give what changes by a tool.",
    ("openai-agents", "system"): "Keep `instructions` constant for a session; put what changes in the input.",
    ("openai-agents", "history"): "Pass the session or `to_input_list()` whole, and start a new one from a summary.",
    ("converse", "system"): "Converse has no system role: keep `system` constant, and add a block to the user turn.",
    ("converse", "thinking"): 'Store `response["output"]["message"]` as it came.',
    ("agent-sdk", "system"): "Give every `query` of a session one `system_prompt`; put what changes in `prompt`.",
}
"""Advice keyed by the library, and by the rule's name or its first word."""


def advice(rule: str, api: str) -> str:
    return FRAMEWORK_ADVICE.get((api, rule)) or FRAMEWORK_ADVICE.get((api, rule.partition("-")[0]), RULES[rule].advice)
