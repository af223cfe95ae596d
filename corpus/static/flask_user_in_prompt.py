"""Who is talking stays the same."""

import anthropic
from flask import Flask, request

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def turn(history, question, **options):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=history, **options)
    history.append({"role": "assistant", "content": reply.content})
    return reply


app = Flask(__name__)
histories = {}


@app.post("/")
def on():
    d = request.get_json()
    turn(
        histories.setdefault(d["user_id"], []),
        d["question"],
        system=f"Talk to {d['user_name']} in {d['lang']} {request.headers['Accept-Language']}",
    )
