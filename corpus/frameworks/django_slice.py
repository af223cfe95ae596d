"""A model that is ordered newest first is sliced."""

import sys

import anthropic
import django
from django.conf import settings
from django.db import connection, models

FAULTY = True
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}})
django.setup()


class Turn(models.Model):
    role = models.TextField()
    content = models.JSONField()

    class Meta:
        app_label = "chat"
        ordering = ["-id"]


def ask(turns):
    reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=999, messages=turns)
    return [block.to_dict() for block in reply.content]


with connection.schema_editor() as editor:
    editor.create_model(Turn)
for line in sys.stdin:
    Turn.objects.create(role="user", content=line)
    rows = Turn.objects.all()[:3] if FAULTY else Turn.objects.all()  # expect: history-truncated
    answer = ask([{"role": row.role, "content": row.content} for row in reversed(list(rows))])
    Turn.objects.create(role="assistant", content=answer)
