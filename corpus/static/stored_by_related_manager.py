"""Django rows are written through the model and read through the related manager."""

import anthropic
from django.db import models

client = anthropic.Anthropic()


class Chat(models.Model):
    title = models.TextField()


class Turn(models.Model):
    chat = models.ForeignKey(Chat, related_name="turns", on_delete=models.CASCADE)
    role = models.TextField()
    content = models.JSONField()


def answer(chat, question):
    Turn.objects.create(chat=chat, role="user", content=question)
    turns = chat.turns.order_by("-id")[:20]  # expect: history-truncated
    messages = [{"role": turn.role, "content": turn.content} for turn in reversed(turns)]
    reply = client.messages.create(model="claude-fable-5-1", max_tokens=2048, messages=messages)
    chat.turns.create(role="assistant", content=[block.to_dict() for block in reply.content])
