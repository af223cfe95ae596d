import httpx
from conversation import URL, converse

http = httpx.AsyncClient(base_url=URL, headers={"anthropic-version": "2023-06-01"})


async def send(request, streams):
    return (await http.post("/v1/messages", json=request)).json()["content"]


converse(send)
