"""The client's beta is replaced by the request's own list."""

import sys

import anthropic

client = anthropic.Anthropic(default_headers={"anthropic-beta": "compact-2026-01-12"})
history = []
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    reply = client.beta.messages.create(  # expect: beta-missing
        model="claude-fable-5-1",
        max_tokens=2048,
        betas=["files-api-2025-04-14"],
        context_management={"edits": [{"type": "compact_20260112"}]},
        messages=history,
    )
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
