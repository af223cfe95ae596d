"""A conversation manager keeps a window."""

import sys

from strands import Agent
from strands.agent.conversation_manager import NullConversationManager, SlidingWindowConversationManager
from strands.models.anthropic import AnthropicModel

FAULTY = True
window = SlidingWindowConversationManager(window_size=4)  # expect: history-truncated warning
model = AnthropicModel(model_id="claude-fable-5-1", max_tokens=999)
agent = Agent(model=model, conversation_manager=window if FAULTY else NullConversationManager())
for line in sys.stdin:
    agent(line)
