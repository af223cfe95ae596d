"""The history is set up by one Chainlit hook and cut by another."""

import anthropic
import chainlit as cl

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def turn(history, question, **options):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=history, **options)
    history.append({"role": "assistant", "content": reply.content})
    return reply


@cl.on_chat_start
def s():
    cl.user_session.set("h", [])


@cl.on_message
async def on(msg):
    history = cl.user_session.get("h")
    turn(history, msg.content)
    cl.user_session.set("h", history[-10:])  # expect: history-truncated
