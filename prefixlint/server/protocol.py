"""The messages of the Language Server Protocol that the server answers."""

import asyncio
from functools import cached_property

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from prefixlint.analyzer import VERSION
from prefixlint.check.workspace import absolute
from prefixlint.server.checker import Checked, Checker
from prefixlint.server.results import NAME, Results

WATCHED = ("**/*.{py,ipynb,toml}", "**/requirements*.txt", "**/*.lock", "**/*baseline*", "**/.gitignore")
CHANGES = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_SAVE,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
    types.WORKSPACE_DID_CHANGE_CONFIGURATION,
)
"""The notifications that start a check. They need no other handling, as each check rereads settings and files."""


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__(NAME, VERSION, types.TextDocumentSyncKind.Full)
        self.results: Results | None = None
        """The latest results, or None while a check is pending, since an edit for older text would damage the file."""
        self.settled = asyncio.Event()
        self.was_shut_down = False
        self._texts: dict[str, str] = {}
        self._uris: dict[str, str] = {}
        self._published: set[str] = set()
        self._problems: tuple[str, ...] = ()

    @cached_property
    def _checker(self) -> Checker:
        loop = asyncio.get_running_loop()
        return Checker(lambda checked: loop.call_soon_threadsafe(self._publish, checked))

    def check(self) -> None:
        documents = [
            document for document in self.workspace.text_documents.values() if document.uri.startswith("file:")
        ]
        opened = {
            absolute(to_fs_path(document.uri) or ""): document
            for document in documents
            if not document.uri.endswith(".ipynb")
        }
        self._uris = {path: document.uri for path, document in opened.items()}
        self._texts = {path: document.source for path, document in opened.items()}
        self.results = None
        self.settled.clear()
        self._checker.check(self._texts)

    def _publish(self, checked: Checked) -> None:
        if checked.texts is not self._texts:
            return
        self.results = Results(checked, self.workspace.position_codec, self._uris)
        found = self.results.diagnostics()
        for uri in sorted(self._published.union(found)):
            document = self.workspace.get_text_document(uri)
            shown = types.PublishDiagnosticsParams(uri, found.get(uri, []), document.version)
            self.text_document_publish_diagnostics(shown)
        for problem in (problem for problem in checked.problems if problem not in self._problems):
            self.window_show_message(types.ShowMessageParams(types.MessageType.Error, f"{NAME}: {problem}"))
        self._published, self._problems = set(found), checked.problems
        self.settled.set()

    @property
    def can_create_files(self) -> bool:
        abilities = self.client_capabilities.workspace
        editing = abilities.workspace_edit if abilities else None
        return bool(editing and types.ResourceOperationKind.Create in (editing.resource_operations or ()))

    def watch_files(self) -> None:
        abilities = self.client_capabilities.workspace
        if abilities and (watching := abilities.did_change_watched_files) and watching.dynamic_registration:
            options = types.DidChangeWatchedFilesRegistrationOptions(
                [types.FileSystemWatcher(glob) for glob in WATCHED]
            )
            wanted = types.Registration(NAME, types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            self.client_register_capability(types.RegistrationParams([wanted]))


def create() -> Server:
    server = Server()
    for method in CHANGES:
        server.feature(method)(lambda params: server.check())
    server.feature(types.INITIALIZED)(lambda params: server.watch_files())

    @server.feature(types.SHUTDOWN)
    def shut_down(params: None) -> None:
        server.was_shut_down = True

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
    async def actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        if params.context.only and {types.CodeActionKind.QuickFix, ""}.isdisjoint(params.context.only):
            return []
        if server.workspace.text_documents:
            await server.settled.wait()
        if server.results and server.results.checked.is_stale():  # Not every editor reports changes on disk.
            server.check()
            await server.settled.wait()
        if not server.results or server.results.checked.is_stale():
            return []
        return server.results.actions(params.text_document.uri, params.range, server.can_create_files)

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def hover(params: types.HoverParams) -> types.Hover | None:
        return server.results.hover(params.text_document.uri, params.position) if server.results else None

    return server
