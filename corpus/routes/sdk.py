"""The SDK, with the client that the first argument names. Events are put together here, as old releases cannot."""

import sys

import anthropic
from conversation import URL, converse

AWS = {"aws_access_key": "dummy", "aws_secret_key": "dummy", "aws_region": "us-east-1"}
GOOGLE = {"access_token": "dummy", "project_id": "shop", "region": "us-east5"}
KINDS = {
    "api": (anthropic.Anthropic, anthropic.AsyncAnthropic, {}),
    "bedrock": (anthropic.AnthropicBedrock, anthropic.AsyncAnthropicBedrock, AWS),
    "vertex": (anthropic.AnthropicVertex, anthropic.AsyncAnthropicVertex, GOOGLE),
}
sync_kind, async_kind, options = KINDS[sys.argv[1]]
client, async_client = sync_kind(base_url=URL, **options), async_kind(base_url=URL, **options)


def assembled(events):
    blocks = []
    for event in (event.to_dict(warnings=False) for event in events):
        if event["type"] == "content_block_start":
            blocks.append(event["content_block"])
        elif event["type"] == "content_block_delta":
            blocks[-1].update({key: value for key, value in event["delta"].items() if key != "type"})
    return blocks


def send(request, streams):
    reply = client.with_options(timeout=30).messages.create(**request, stream=streams)
    return assembled(reply) if streams else reply.to_dict(warnings=False)["content"]


async def send_async(request, streams):
    reply = await async_client.messages.create(**request, stream=streams)
    return assembled([event async for event in reply]) if streams else reply.to_dict(warnings=False)["content"]


converse(send)
converse(send_async)
