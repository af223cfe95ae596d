"""Each turn is a list of its own."""

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


turns = []


def on(question):
    cur = [{"role": "user", "content": question}]
    past = sum(turns[-4:], [])  # expect: history-truncated
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=past + cur)
    turns.append(cur + [{"role": "assistant", "content": reply.content}])
