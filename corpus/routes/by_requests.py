import requests
from conversation import URL, converse


def send(request, streams):
    headers = {"anthropic-version": "2023-06-01"}
    return requests.post(f"{URL}/v1/messages", json=request, headers=headers, stream=streams).json()["content"]


converse(send)
