import anthropic
from database import Base, session


class Turn(Base):
    role: str
    content: list


def ask(question):
    session.add(Turn(role="user", content=question))
    rows = session.query(Turn).order_by(Turn.id.desc()).limit(20).all()  # expect: history-truncated
    turns = [{"role": row.role, "content": row.content} for row in reversed(rows)]
    reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=99, messages=turns)
    session.add(Turn(role="assistant", content=[block.to_dict() for block in reply.content]))
