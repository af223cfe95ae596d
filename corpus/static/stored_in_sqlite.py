import json
import sqlite3

import anthropic

db = sqlite3.connect("chat.db")
LAST = "SELECT role, content FROM turns WHERE chat = ? ORDER BY id DESC LIMIT 20"


def save(chat_id, role, content):
    db.execute("INSERT INTO turns (chat, role, content) VALUES (?, ?, ?)", (chat_id, role, json.dumps(content)))


def ask(chat_id, question):
    save(chat_id, "user", question)
    rows = db.execute(LAST, (chat_id,)).fetchall()  # expect: history-truncated
    turns = [{"role": role, "content": json.loads(content)} for role, content in reversed(rows)]
    reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=99, messages=turns)
    save(chat_id, "assistant", [block.to_dict() for block in reply.content])
