"""The rules. Each is a pure function from a conversation to problems."""

from prefixlint.checks import (
    beta_missing,
    binding_unmonitored,
    blind_retry,
    ephemeral_message,
    history_compacted,
    history_inserted,
    history_rewritten,
    history_truncated,
    history_unfollowed,
    mutable_url,
    reply_indexed,
    request_refused,
    stored_prefix,
    system_misplaced,
    system_reassigned,
    system_volatile,
    thinking_dropped,
    tools_changed,
    unstable_order,
)
from prefixlint.checks.rule import Rule

UNUSED_SUPPRESSION = Rule("unused-suppression", "Remove the comment.", lambda _: (), default=False)
"""This rule is about comments rather than conversations, so it is raised where suppressions are applied."""

RULES: dict[str, Rule] = {
    rule.name: rule
    for rule in (
        history_truncated.RULE,
        history_rewritten.RULE,
        history_compacted.RULE,
        history_inserted.RULE,
        ephemeral_message.RULE,
        thinking_dropped.RULE,
        system_volatile.RULE,
        system_reassigned.RULE,
        tools_changed.RULE,
        unstable_order.RULE,
        mutable_url.RULE,
        system_misplaced.RULE,
        request_refused.RULE,
        beta_missing.RULE,
        blind_retry.RULE,
        binding_unmonitored.RULE,
        reply_indexed.RULE,
        stored_prefix.RULE,
        history_unfollowed.RULE,
        UNUSED_SUPPRESSION,
    )
}
