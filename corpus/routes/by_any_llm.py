from any_llm import amessages
from conversation import URL, converse


async def send(request, streams):
    reply = await amessages(provider="anthropic", api_base=URL, **request)
    return [block.model_dump(exclude_none=True) for block in reply.content]


converse(send)
