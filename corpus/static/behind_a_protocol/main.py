"""The loop knows only its own interface and message class."""

from dataclasses import dataclass
from typing import Protocol


@dataclass
class Turn:
    role: str
    content: object


class Provider(Protocol):
    def complete(self, turns: list[Turn]) -> Turn: ...


class Agent:
    def __init__(self, provider: Provider):
        self.provider = provider
        self.turns: list[Turn] = []

    def ask(self, question: str) -> None:
        self.turns.append(Turn("user", question))
        self.turns.append(self.provider.complete(self.turns[-8:]))  # expect: history-truncated
