"""Long-term memory and vector stores: what they return changes once the program has added to them."""

import re

from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import TRUE, Unknown, Value, just
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import origins_of
from prefixlint.analyzer.libraries.models import stores

LIBRARY = re.compile(
    r"mem0|chromadb|qdrant_client|pinecone|langgraph\.store|langchain_\w+\..*(?:Chroma|FAISS|VectorStore)"
)
WRITE = re.compile(r"a?(add(_texts|_documents)?|put|upsert|update)")
READ = re.compile(r"a?(search|get|get_all|query(_points)?|similarity_search\w*)")


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    if not (library := LIBRARY.match(callee.name)):
        return None
    node, method, key = arguments.node, callee.name.rpartition(".")[2], "memory:" + library[0].rpartition(".")[2]
    if WRITE.fullmatch(method):
        return stores.save(machine, key, TRUE, node)
    if not READ.fullmatch(method):
        return None
    found = stores.load(machine, key, "database", node).each(Unknown)[0]
    found.origins |= origins_of(*arguments.values)
    return just(found)
