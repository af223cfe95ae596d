import json

import boto3

runtime = boto3.client("bedrock-runtime")
MODEL = "us.anthropic.claude-opus-5-5"
conversed = []
invoked = []


def converse(question):
    conversed.append({"role": "user", "content": [{"text": question}]})
    reply = runtime.converse(modelId=MODEL, messages=conversed[-9:])  # expect: history-truncated
    conversed.append(reply["output"]["message"])


def invoke(question):
    invoked.append({"role": "user", "content": question})
    body = json.dumps({"max_tokens": 99, "messages": invoked[-9:]})  # expect: history-truncated
    reply = json.loads(runtime.invoke_model(modelId=MODEL, body=body)["body"].read())
    invoked.append({"role": "assistant", "content": reply["content"]})
