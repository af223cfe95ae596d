"""The question is stored bare, and sent with its context."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
history = []
for line in sys.stdin:
    question = line.strip()
    history.append({"role": "user", "content": question})
    prompt = f"Stock list for {question}: none.\n\n{question}"
    sent = history[:-1] + [{"role": "user", "content": prompt}]  # expect: ephemeral-message
    reply = client.messages.create(model=MODEL, max_tokens=2048, messages=sent)
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
