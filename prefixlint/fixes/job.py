"""The context that a fix recipe receives: the finding, its conversations, the settings and an editor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from prefixlint.analyzer.contract.models import Model, heeds_system_messages, model, platform_has
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import Conversation, Edit, Request, Use
from prefixlint.fixes.edit import leftovers
from prefixlint.fixes.edit.editor import Editor
from prefixlint.fixes.edit.plan import Plan
from prefixlint.fixes.safety import untraced


@dataclass(frozen=True)
class Setting:
    trim_strategy: str
    target_model: str | None
    sdk_ceiling: Callable[[str], tuple[int, int] | None]
    """The newest `anthropic` release that a file's project allows, if it limits that."""


@dataclass(frozen=True)
class Job:
    editor: Editor
    node: Node
    edit: Edit
    edits: Sequence[Edit]
    """The edit of each case of the finding."""
    conversations: Sequence[Conversation]
    """The conversations that the edit affects."""
    all_conversations: Sequence[Conversation]
    setting: Setting
    notes: list[str] = field(default_factory=list)
    """Side effects of the fix, which are appended to `Plan.changes`."""

    @property
    def requests(self) -> list[Request]:
        return [request for conversation in self.conversations for request in conversation.requests]

    def uses(self, *kinds: str) -> list[Use]:
        """The reads of the history that have one of these kinds, or all reads if no kind is given."""
        return [use for use in self._uses if use.kind in kinds or not kinds]

    @cached_property
    def _uses(self) -> list[Use]:
        return [
            use
            for conversation in self.conversations
            for use in (*conversation.uses, *untraced.uses(self.editor.project, conversation))
        ]

    @property
    def models(self) -> list[Model]:
        return [
            model for conversation in self.conversations for group in conversation.models.values() for model in group
        ]

    @property
    def has_system_role(self) -> bool:
        """Whether every model is known to take system messages. An unresolved one is judged as new, but fails here."""
        return all(model.id and model.system_role for model in self.models)

    @property
    def heeds_system_messages(self) -> bool:
        return all(map(heeds_system_messages, self.models))

    @property
    def is_model_open(self) -> bool:
        """Whether configuration may pick a model that the code does not name."""
        return any(request.is_model_open for request in self.requests)

    def holds_request(self, code: Node) -> bool:
        return any(code.contains(call) for request in self.requests for call in (request.node, *request.stack))

    def supports(self, feature: str) -> bool:
        return all(platform_has(platform, feature) for request in self.requests for platform in request.platforms)

    def finish(
        self, title: str, changes: str = "", *, needs_new_model: bool = False, needs_acceptance: bool = False
    ) -> Plan:
        written = sorted({name for request in self.requests for name in request.models if not model(name).system_role})
        if needs_new_model and written:
            changes += f" The code still names {written[0]}; move to the target model in the same change."
        elif needs_new_model and self.is_model_open:
            changes += " The model is configurable; an older one refuses the new request."
        changes = " ".join([changes, *dict.fromkeys(self.notes)])
        leftovers.sweep_up(self.editor)
        return replace(self.editor.finish(title, changes.strip()), needs_acceptance=needs_acceptance)
