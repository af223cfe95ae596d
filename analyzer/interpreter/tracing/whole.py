"""Traces whole conversations, from the entry points that lead to their requests."""

from collections.abc import Iterable

from prefixlint.analyzer.faults import reported_as_error
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.compare import coverage
from prefixlint.analyzer.interpreter.compare.conversations import conversations
from prefixlint.analyzer.interpreter.semantics.state import Context, Wrappers
from prefixlint.analyzer.interpreter.tracing.jobs import traces
from prefixlint.analyzer.locator.call_chain import CallChain
from prefixlint.analyzer.model import Analysis, Conversation


def trace(program: Program, chains: Iterable[CallChain], wrappers: Wrappers, target_model: str | None) -> Analysis:
    by_chain = {chain: traces(Context(program, chain, wrappers)) for chain in chains}
    sites = [site for chain, own in by_chain.items() for site in coverage.sites(chain, own)]
    done = [traced for own in by_chain.values() for traced in own]
    unmodelled = {use for traced in done for use in traced.unmodelled}
    unfollowed = [site for site in sites if site.status == coverage.UNFOLLOWED]
    lost = {site.node.statement for site in unfollowed if site.source not in unmodelled}
    open_ended = {site.node.statement for site in unfollowed}
    found: list[Conversation] = []
    well_traced: set[Conversation] = set()
    for traced in (traced for traced in done if traced.requests):
        with reported_as_error(program.project.errors, traced.requests[0].node.source.path):
            own = list(conversations(traced, target_model))
            found += own
            whole = (
                conversation
                for conversation in own
                if conversation.steps and lost.isdisjoint(_statements(conversation))
            )
            well_traced.update(whole if not traced.bounded and not traced.escapes else ())
    return Analysis(
        conversations=tuple(found),
        bounded=tuple(dict.fromkeys(node for traced in done for node in traced.bounded)),
        compaction_hazards=tuple(dict.fromkeys(node for traced in done for node in traced.compaction_hazards)),
        sites=tuple(sites),
        passed=frozenset(node.statement for traced in done for node in traced.passed),
        complete=frozenset(
            conversation for conversation in well_traced if open_ended.isdisjoint(_statements(conversation))
        ),
        well_traced=frozenset(well_traced),
    )


def _statements(conversation: Conversation) -> set[Node]:
    """The statements that make the conversation's requests, or build the agent that makes them."""
    return {node.statement for request in conversation.requests for node in (request.node, request.site) if node}
