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
            whole = (each for each in own if each.steps and lost.isdisjoint(_statements(each)))
            well_traced.update(whole if not traced.bounded and not traced.escapes else ())
    return Analysis(
        conversations=tuple(found),
        bounded=tuple(dict.fromkeys(node for one in done for node in one.bounded)),
        unready=tuple(dict.fromkeys(node for one in done for node in one.unready)),
        sites=tuple(sites),
        passed=frozenset(node.statement for one in done for node in one.passed),
        complete=frozenset(each for each in well_traced if open_ended.isdisjoint(_statements(each))),
        well_traced=frozenset(well_traced),
    )


def _statements(conversation: Conversation) -> set[Node]:
    """Those that make its requests, or build the agent that does."""
    return {node.statement for one in conversation.requests for node in (one.node, one.site) if node}
