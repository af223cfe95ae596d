"""The last request of a conversation leaves out the tools."""

from openai import OpenAI

FAULTY = True
MODEL = "anthropic/claude-fable-5.1"
TOOLS = [{"type": "function", "function": {"name": "tail", "parameters": {"type": "object"}}}]
client = OpenAI(base_url="http://127.0.0.1:9/api/v1", api_key="dummy")
turns = [{"role": "user", "content": "Why is the site down?"}]
for _ in range(2):
    said = client.chat.completions.create(model=MODEL, messages=turns, tools=TOOLS).choices[0].message
    turns.append(said.model_dump(exclude_none=True))
    turns += [{"role": "tool", "tool_call_id": call.id, "content": "Disk full."} for call in said.tool_calls or []]
if FAULTY:
    turns.append({"role": "user", "content": "Sum up."})
    client.chat.completions.create(model=MODEL, messages=turns)  # expect: tools-changed
