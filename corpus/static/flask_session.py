"""The history lives in Flask's session."""

import anthropic
from flask import Flask, request, session

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def turn(history, question, **options):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=history, **options)
    history.append({"role": "assistant", "content": reply.content})
    return reply


app = Flask(__name__)


@app.post("/")
def on():
    history = session.get("h", [])
    turn(history, request.form["question"])
    session["h"] = history[-10:]  # expect: history-truncated
