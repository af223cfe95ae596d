"""The table is emptied and written again after a summary."""

import json
import sqlite3

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


db = sqlite3.connect("chat.db")


def save(role, content):
    db.execute("INSERT INTO turns (role, content) VALUES (?, ?)", (role, json.dumps(content, default=dict)))


class Log:
    def __init__(self):
        self.turns = []
        self.opened = False

    def add(self, role, content):
        if not self.opened:
            rows = db.execute("SELECT role, content FROM turns").fetchall()
            self.turns = [{"role": row["role"], "content": json.loads(row["content"])} for row in rows]
            self.opened = True
        save(role, content)
        self.turns.append({"role": role, "content": content})

    def shrink(self):
        cut = int(len(self.turns) * 0.6)
        if cut < 4:
            return
        old, rest = self.turns[:cut], self.turns[cut:]  # expect: history-compacted
        gist = client.messages.create(
            model=MODEL, max_tokens=500, messages=[{"role": "user", "content": f"Summarise {old}"}]
        )
        self.turns = [
            {"role": "user", "content": "[earlier]"},
            {"role": "assistant", "content": gist.content[0].text},  # expect: reply-indexed note
        ] + rest
        db.execute("DELETE FROM turns")
        for turn in self.turns:
            save(turn["role"], turn["content"])


LOGS = {}


def on_text(user, text):
    if user not in LOGS:
        LOGS[user] = Log()
    log = LOGS[user]
    log.add("user", text)
    log.shrink()
    log.add("assistant", client.messages.create(model=MODEL, max_tokens=500, messages=log.turns).content)
