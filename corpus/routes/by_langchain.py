import asyncio

from conversation import MODEL, turns
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage

model, history = ChatAnthropic(model=MODEL), [HumanMessage("Begin.")]
for number, (system, tools, streams) in enumerate(turns()):
    bound, messages = model.bind_tools(tools), [SystemMessage(system), *history]
    reply = asyncio.run(bound.ainvoke(messages)) if number == 2 else bound.invoke(messages, stream=streams)
    results = [ToolMessage("Done.", tool_call_id=call["id"]) for call in reply.tool_calls]
    history += [reply, *(results or [HumanMessage("Go on.")])]
