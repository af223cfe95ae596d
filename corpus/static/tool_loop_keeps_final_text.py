"""The tool loop has a list of its own, and the question is stored in another form."""

import anthropic

client = anthropic.Anthropic()
history = []


def ask(question):
    messages = history[-10:]  # expect: history-truncated note
    messages.append({"role": "user", "content": f"Be brief. {question}"})  # expect: ephemeral-message note
    for _ in range(3):
        reply = client.messages.create(model="claude-fable-5-1", max_tokens=1024, messages=messages)
        if reply.stop_reason != "pause_turn":
            break
        messages.append({"role": "assistant", "content": reply.content})
    history.append({"role": "user", "content": question})
    history.append({"role": "assistant", "content": reply.content[-1].text})
