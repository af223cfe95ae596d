"""The text of a file that the program edits is put ahead of a history that it is handed."""

from pathlib import Path

import anthropic

client = anthropic.Anthropic()
NOTES = Path("notes.md")


class Editor:
    def __init__(self, earlier):
        self.turns = earlier

    def ask(self, question):
        self.turns.append({"role": "user", "content": question})
        shown = [{"role": "user", "content": NOTES.read_text()}]
        sent = shown + self.turns  # expect: history-rewritten
        reply = client.messages.create(model="claude-fable-5-1", max_tokens=99, messages=sent)
        self.turns.append({"role": "assistant", "content": reply.content})
        NOTES.write_text(reply.content[-1].text)
