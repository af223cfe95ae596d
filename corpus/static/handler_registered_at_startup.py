"""A start-up hook registers the handler."""

import anthropic
from fastapi import FastAPI
from telegram.ext import Application, MessageHandler, filters

client = anthropic.Anthropic()
history = []


async def on_text(update, context):
    history.append({"role": "user", "content": update.message.text})
    del history[:-9]  # expect: history-truncated
    reply = client.messages.create(model="claude-fable-5-1", max_tokens=1024, messages=history)
    history.append({"role": "assistant", "content": reply.content})


async def lifespan(app):
    Application.builder().build().add_handler(MessageHandler(filters.TEXT, on_text))
    yield


app = FastAPI(lifespan=lifespan)
