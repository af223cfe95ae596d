"""A table at module level holds the prompt of each mode."""

import sys

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"
PROMPTS = {"plain": "Answer plainly.", "formal": "Answer formally."}


def main():
    history = []
    for line in sys.stdin:
        history.append({"role": "user", "content": line.strip()})
        mode = "formal" if "login" in line else "plain"
        system = PROMPTS[mode]  # expect: system-reassigned
        reply = client.messages.create(model=MODEL, max_tokens=2048, system=system, messages=history)
        history.append({"role": "assistant", "content": reply.content})
        print(reply.content[-1].text)


main()
