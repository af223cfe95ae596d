"""Reports an image or document whose URL suggests that its bytes change."""

import re
from collections.abc import Iterator

from prefixlint.analyzer.model import Conversation, Edit, first_thinking
from prefixlint.checks.grading import problem
from prefixlint.checks.rule import Problem, Rule

LIVE = re.compile(r"(?<![a-z])(latest|current|live|snapshot|webcam|today|now|random)(?![a-z])", re.I)


def check(conversation: Conversation) -> Iterator[Problem]:
    for _, request in conversation.steps:
        for at, message in enumerate(request.messages):
            for url, node in message.urls:
                if word := LIVE.search(url.partition("//")[2].partition("/")[2] or url):
                    edit = Edit("url", node, request, first_thinking(request.messages[at:]))
                    severity = "note" if problem(conversation, edit, "").severity == "note" else "warning"
                    what = f"`{word[0]}` suggests that the bytes at this URL change; new bytes edit the message"
                    yield Problem(node, severity, what, request, edit, may_be_refused=bool(edit.thinking))


RULE = Rule("mutable-url", "Upload the file and send its `file_id`, or send the bytes as base64.", check)
