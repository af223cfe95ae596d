"""A history that is saved and loaded through pydantic-ai's adapter."""

from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessagesTypeAdapter

agent = Agent("anthropic:claude-fable-5-1")
FILE = Path("history.json")


def chat(question):
    history = ModelMessagesTypeAdapter.validate_json(FILE.read_bytes())
    result = agent.run_sync(question, message_history=history[-10:])  # expect: history-truncated warning
    FILE.write_bytes(ModelMessagesTypeAdapter.dump_json(result.all_messages()))


def chat_again(question):
    history = ModelMessagesTypeAdapter.validate_json(Path("other.json").read_bytes())
    result = agent.run_sync(question, message_history=history[-10:])  # expect: history-truncated warning
    Path("other.json").write_bytes(result.all_messages_json())
