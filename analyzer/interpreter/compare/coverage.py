"""Accounts for every request site: its history was followed, it has none, or it was not followed, and why."""

from collections.abc import Iterator, Sequence

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.locator.call_chain import CallChain
from prefixlint.analyzer.model import TRY_RUN, Message, Request, Site, Trace
from prefixlint.analyzer.origins import of_kind

FOLLOWED, ONE_SHOT, UNFOLLOWED = "followed", "one-shot", "unfollowed"


def sites(chain: CallChain, traces: Sequence[Trace]) -> list[Site]:
    made: dict[Node, list[tuple[Request, Trace]]] = {site: [] for site in chain.sites}
    for trace in traces:
        for request in trace.requests:
            made.setdefault(request.site or request.node, []).append((request, trace))
    passed = frozenset().union(*(trace.passed for trace in traces))
    # A site that was run and made no Claude request is another vendor's.
    found = [
        _judge(chain, site, cases)
        for site, cases in made.items()
        if cases or (site not in passed and not _is_other_vendors(site))
    ]
    return list(_with_siblings(chain, found) if found else _unasked_models(chain))


def _unasked_models(chain: CallChain) -> Iterator[Site]:
    """Report each `ChatAnthropic(...)` as unfollowed: no trace saw it used, but it cannot be another vendor's model."""
    for tree in dict.fromkeys(site.root for site in chain.sites):
        for name in tree.spelling("ChatAnthropic"):
            if isinstance(name.parent, ir.Call) and name.parent.callee is name:
                yield Site(name.parent, UNFOLLOWED, f"no trace saw this model being asked; {TRY_RUN}")


def _is_other_vendors(site: Node) -> bool:
    """Whether the site is an OpenAI SDK call, which counts only if a trace has shown that it reaches Claude."""
    return isinstance(site, ir.Attribute) and site.owner.text == "completions"


def _judge(chain: CallChain, site: Node, cases: list[tuple[Request, Trace]]) -> Site:
    if not cases:
        call = site.parent if isinstance(site.parent, ir.Call) else site
        return Site(call, UNFOLLOWED, f"no trace came to it; {TRY_RUN}")
    verdicts = [_verdict(chain, request, trace) for request, trace in cases]
    replaying = [verdict for verdict in verdicts if verdict.request and verdict.request.replays]
    order = (UNFOLLOWED, FOLLOWED, ONE_SHOT)
    verdict = min(reversed(replaying or verdicts), key=lambda candidate: order.index(candidate.status))
    traced = {call for request, _ in cases for call in request.stack}
    missed = next((call for call in _calls(chain, site) if call not in traced), None)
    if verdict.status == FOLLOWED and missed:
        why = f"the call in `{ir.qualified_name(ir.top_level(missed))}` was not traced; {TRY_RUN}"
        return Site(verdict.node, UNFOLLOWED, why, verdict.request, missed)
    unmodelled = next((use for _, trace in cases for use in trace.unmodelled), None)
    if verdict.status != UNFOLLOWED and unmodelled:
        why = f"`{unmodelled.first.brief()}` can change what is sent, in a way that is not modelled; {TRY_RUN}"
        return Site(verdict.node, UNFOLLOWED, why, verdict.request, unmodelled)
    return verdict


def _calls(chain: CallChain, site: Node) -> Iterator[Node]:
    """Yield the calls of the function that contains `site` that may pass it a history or a store."""
    for use in (use for use, targets in chain.targets.items() if targets[0] is ir.top_level(site)):
        call = use.parent
        if isinstance(call, ir.Call) and call.callee is use and use not in chain.questions:
            yield from [call] * (len(call.arguments) > 1)


def _verdict(chain: CallChain, request: Request, trace: Trace) -> Site:
    source = next((message.foreign for message in request.messages if message.foreign), None)
    untraced = next(
        (message.foreign for message in request.messages if message.foreign and _is_cut_off(chain, message.foreign)),
        None,
    )

    def unfollowed(why: str, at: Node | None = None) -> Site:
        return Site(request.node, UNFOLLOWED, f"{why}; {TRY_RUN}", request, at)

    if trace.bounded:
        return unfollowed("the trace reached its limit of depth or steps", trace.bounded[0])
    remade = [
        message.foreign
        for message in request.messages
        if message.foreign and message.replies and isinstance(message.foreign, ir.Call)
    ]
    for call in [*trace.escapes, *remade][:1]:
        return unfollowed(f"the history is handed to `{call.first.brief()}`, whose code is not known", call)
    if loader := next(filter(None, map(_unknown_loader, request.messages)), None):
        return unfollowed(f"the history comes from `{loader.first.brief()}`, whose code was not found", loader)
    if untraced:
        return unfollowed(
            f"the history is passed to `{ir.qualified_name(untraced)}` by code that was not traced", untraced
        )
    if request.replays:
        return Site(request.node, FOLLOWED, "its replies are stored and sent again", request)
    if source or not request.histories:
        return unfollowed("the history could not be traced to where it is built", source)
    if any(message.role == "assistant" and message.maybe for message in request.messages):
        return unfollowed("the history has replies that were not seen being stored")
    return Site(request.node, ONE_SHOT, "it replays no reply, so it has no prefix to edit", request)


def _unknown_loader(message: Message) -> Node | None:
    """The call that supplied the message, if it is on an untraced object, which may have cut or changed the history."""
    is_unknown = any(origin.detail.startswith("?") for origin in of_kind(message.content, ["untraced"]))
    return message.foreign if is_unknown and isinstance(message.foreign, ir.Call) else None


def _is_cut_off(chain: CallChain, source: Node) -> bool:
    return isinstance(source, ir.Parameter) and ir.top_level(source) in chain.called


def _with_siblings(chain: CallChain, found: list[Site]) -> Iterator[Site]:
    """Count a site as followed if its callers were traced through another adapter behind the same call."""
    followed = [ir.top_level(site.node) for site in found if site.status == FOLLOWED]
    calls = {use for use, targets in chain.targets.items() if not set(targets).isdisjoint(followed)}
    siblings = {target for use in calls for target in chain.targets[use]} - set(followed)
    for site in found:
        if site.status == UNFOLLOWED and site.source and ir.top_level(site.source) in siblings:
            yield Site(site.node, FOLLOWED, "its callers were traced through another adapter", site.request)
        else:
            yield site
