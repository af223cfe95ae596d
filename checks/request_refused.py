"""Reports what the model refuses whatever the history."""

from collections.abc import Iterable, Iterator

from prefixlint.analyzer.contract import refusals
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import Refused
from prefixlint.checks.rule import SENT_HERE, Issue, Problem, Rule

WORDING = {
    refusals.BUDGET: (
        "`{code}` sets a thinking budget; {model} refuses the request",
        'Send `{"type": "adaptive"}`, and set the depth with `output_config={"effort": ...}`.',
    ),
    refusals.DISABLED: (
        "`{code}` turns thinking off; {model} always thinks, and refuses the request",
        'Send `{"type": "adaptive"}`, with `output_config={"effort": "low"}` and room in `max_tokens`.',
    ),
    refusals.FORCED_TOOL: (
        "`{code}` forces a tool call; {model} refuses the request",
        "Use `auto`, name the tool in the prompt and handle a reply without a call; for JSON, use structured outputs.",
    ),
    refusals.PREFILL: (
        "`{code}` ends the messages with a prefill; {model} refuses the request",
        "End with the user's turn and ask for the form there; for JSON, use structured outputs.",
    ),
    refusals.UNKNOWN_BLOCK: (
        "`{code}` runs for any other kind of block; {model} may think, and the first reply that does raises here",
        "Let `thinking` and `redacted_thinking` blocks through, and store them unchanged with the reply.",
    ),
}


def issues(found: Iterable[Refused]) -> Iterator[Issue]:
    """Yields one issue for each place, however many requests it reaches. No conversation is needed."""
    places: dict[Node, list[Refused]] = {}
    for refused in found:
        places.setdefault(refused.node, []).append(refused)
    for node, cases in places.items():
        message, advice = WORDING[cases[0].kind]
        related = tuple((case.request, SENT_HERE) for case in cases)
        what = message.format(code=node.brief(), model=cases[0].model.id)
        problem = Problem(node, "error", what, related=related, advice=advice, refusals=tuple(cases))
        yield Issue(RULE.name, problem, senders=frozenset(path for case in cases for path in case.paths))


RULE = Rule(
    "request-refused", "Leave out what the model refuses: see `prefixlint explain request-refused`.", lambda _: ()
)
