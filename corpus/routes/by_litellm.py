import asyncio

import litellm
from conversation import MODEL, URL, turns

history = [{"role": "user", "content": "Begin."}]
for system, tools, is_async in turns():
    functions = [{"type": "function", "function": {"name": tool["name"], "parameters": {}}} for tool in tools]
    messages = [{"role": "system", "content": system}, *history]
    request = {"model": f"anthropic/{MODEL}", "api_base": URL, "messages": messages, "tools": functions}
    response = asyncio.run(litellm.acompletion(**request)) if is_async else litellm.completion(**request)
    reply = response.choices[0].message
    results = [{"role": "tool", "tool_call_id": call.id, "content": "Done."} for call in reply.tool_calls or ()]
    history += [reply.model_dump(), *(results or [{"role": "user", "content": "Go on."}])]
