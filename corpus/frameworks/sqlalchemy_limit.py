"""A query loads the newest rows."""

import sys

import anthropic
from sqlalchemy import JSON, Column, Integer, String, create_engine, select
from sqlalchemy.orm import Session, declarative_base

FAULTY = True
Base = declarative_base()


class Turn(Base):
    __tablename__ = "turns"
    id = Column(Integer, primary_key=True)
    role = Column(String)
    content = Column(JSON)


def ask(turns):
    reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=999, messages=turns)
    return [block.to_dict() for block in reply.content]


engine = create_engine("sqlite://")
Base.metadata.create_all(engine)
session = Session(engine)
for line in sys.stdin:
    session.add(Turn(role="user", content=line))
    query = select(Turn).order_by(Turn.id.desc())
    rows = session.scalars(query.limit(3) if FAULTY else query).all()  # expect: history-truncated
    answer = ask([{"role": row.role, "content": row.content} for row in reversed(rows)])
    session.add(Turn(role="assistant", content=answer))
