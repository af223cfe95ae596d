"""A SQLAlchemy statement that is built before it is run."""

import anthropic
from sqlalchemy import JSON, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

client = anthropic.Anthropic()


class Base(DeclarativeBase):
    pass


class Turn(Base):
    __tablename__ = "turns"
    id: Mapped[int] = mapped_column(primary_key=True)
    role: Mapped[str]
    content: Mapped[list] = mapped_column(JSON)


def chat(session, question):
    session.add(Turn(role="user", content=question))
    statement = select(Turn).order_by(Turn.id.desc())
    statement = statement.limit(20)  # expect: history-truncated
    turns = list(session.scalars(statement))
    messages = [{"role": turn.role, "content": turn.content} for turn in reversed(turns)]
    reply = client.messages.create(model="claude-fable-5-1", max_tokens=2048, messages=messages)
    session.add(Turn(role="assistant", content=[block.to_dict() for block in reply.content]))
