"""Flask's global request is new for each call."""

import anthropic
import store
from flask import Flask, request

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def turn(history, question, **options):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, messages=history, **options)  # expect: history-unfollowed note
    history.append({"role": "assistant", "content": reply.content})
    return reply


app = Flask(__name__)
histories = {}


@app.post("/")
def on():
    d = request.get_json()
    system = f"Docs {store.search(d['question'])}"  # expect: system-volatile
    turn(histories.setdefault(d["user_id"], []), d["question"], system=system)
