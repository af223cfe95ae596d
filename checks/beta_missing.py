"""Reports a feature that is used without its beta."""

from collections.abc import Iterator

from prefixlint.analyzer.contract.models import betas_for
from prefixlint.analyzer.model import Conversation, Edit
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for request in conversation.requests:
        betas = request.betas
        for feature in request.missing_features if betas.known else ():
            beta = betas_for(feature)[0]
            why = "another way of setting the header replaces it" if beta in betas.replaced else "it is not sent"
            what = f"`{feature}` needs the beta `{beta}`, and {why}; the API answers with a 400"
            related = ((betas.built, "the betas are chosen here"),) if betas.built else ()
            node = request.node.first if request.node.kids else request.node
            yield Problem(node, "error", what, request, Edit("beta", node, request, None), related)


RULE = Rule("beta-missing", "Add the beta to the list or header that wins; the SDK does not merge them.", check)
