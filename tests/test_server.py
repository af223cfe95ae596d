"""The language server, through a real client over standard input and output."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from support import CHAT, CLOCKED, REWRITTEN, TRIMMED, cli, prefixlint_process, script, write

PATIENCE = 120


class Editor:
    def __init__(self, folder):
        self.folder, self.client = folder, LanguageClient("editor", "1")
        self.texts, self.versions, self.shown, self.messages, self.watched = {}, {}, {}, [], []
        self.news = asyncio.Event()
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self._published(params))
        self.client.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: self.messages.append(params.message))
        self.client.feature(types.CLIENT_REGISTER_CAPABILITY)(lambda params: self.watched.extend(params.registrations))

    def _published(self, params):
        self.shown[params.uri] = params
        self.news.set()

    def uri(self, name):
        return (self.folder / name).as_uri()

    def type(self, name, text):
        self.texts[name], self.versions[name] = text, self.versions.get(name, 0) + 1
        self.shown.clear()
        uri, version = self.uri(name), self.versions[name]
        if version == 1:
            item = types.TextDocumentItem(uri, "python", version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        else:
            document = types.VersionedTextDocumentIdentifier(version, uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    def save_elsewhere(self, name, text):
        write(self.folder, {name: text})
        self.shown.clear()
        event = types.FileEvent(self.uri(name), types.FileChangeType.Changed)
        self.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))

    async def diagnostics(self, name):
        while not (shown := self.shown.get(self.uri(name))) or shown.version != self.versions.get(name):
            self.news.clear()
            await asyncio.wait_for(self.news.wait(), PATIENCE)
        return list(shown.diagnostics)

    async def actions(self, name, diagnostic, only=None):
        document, context = types.TextDocumentIdentifier(self.uri(name)), types.CodeActionContext([diagnostic], only)
        params = types.CodeActionParams(document, diagnostic.range, context)
        return await self.client.text_document_code_action_async(params)

    def units(self, name, span):
        """The text in UTF-16, and where the span starts and ends in those bytes."""
        lines = [line.encode("utf-16-le") for line in self.texts[name].splitlines(keepends=True)]
        return b"".join(lines), *(len(b"".join(lines[: at.line])) + 2 * at.character for at in (span.start, span.end))

    def marked(self, name, span):
        data, start, end = self.units(name, span)
        return data[start:end].decode("utf-16-le")

    def apply(self, name, action):
        edits = [(*self.units(name, edit.range)[1:], edit.new_text) for edit in action.edit.changes[self.uri(name)]]
        data = self.texts[name].encode("utf-16-le")
        for start, end, text in sorted(edits, key=lambda edit: edit[:2])[::-1]:
            data = data[:start] + text.encode("utf-16-le") + data[end:]
        self.type(name, data.decode("utf-16-le"))


@asynccontextmanager
async def started(folder):
    editor = Editor(folder)
    await editor.client.start_io(sys.executable, "-m", "prefixlint", "server")
    watching = types.WorkspaceClientCapabilities(
        did_change_watched_files=types.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True),
        workspace_edit=types.WorkspaceEditClientCapabilities(resource_operations=[types.ResourceOperationKind.Create]),
    )
    await editor.client.initialize_async(types.InitializeParams(types.ClientCapabilities(watching)))
    editor.client.initialized(types.InitializedParams())
    try:
        yield editor
    finally:
        await editor.client.shutdown_async(None)
        editor.client.exit(None)
        await editor.client.stop()


def in_editor(test):
    def run(tmp_path):
        async def session():
            async with started(tmp_path) as editor:
                await test(editor)

        write(tmp_path, {"prefixlint.toml": "", "bot.py": CHAT})
        asyncio.run(session())

    return run


@in_editor
async def test_an_unsaved_edit_brings_its_finding_and_an_action_that_clears_it(editor):
    editor.type("bot.py", CHAT)
    assert await editor.diagnostics("bot.py") == []
    editor.type("bot.py", CLOCKED.replace("Help.", "Aide 🙂🙂 é.").replace("\n", "\r\n"))
    [found] = await editor.diagnostics("bot.py")
    assert (found.code, editor.marked("bot.py", found.range)) == ("system-volatile", "time.ctime()")
    assert [related.message for related in found.related_information][0] == "sent here"
    params = types.HoverParams(types.TextDocumentIdentifier(editor.uri("bot.py")), found.range.start)
    assert (await editor.client.text_document_hover_async(params)).contents.value.startswith("# system-volatile")
    [action] = await editor.actions("bot.py", found)
    editor.apply("bot.py", action)
    assert await editor.diagnostics("bot.py") == []
    assert "Aide 🙂🙂 é." in editor.texts["bot.py"] and compile(editor.texts["bot.py"], "bot.py", "exec")
    assert (editor.folder / "bot.py").read_text() == CHAT


@in_editor
async def test_an_unsafe_fix_is_marked_and_only_the_newest_text_counts(editor):
    for text in (CLOCKED, CHAT, "def (", TRIMMED):
        editor.type("new.py", text)
    [found] = await editor.diagnostics("new.py")
    [action] = await editor.actions("new.py", found)
    assert found.code == "history-truncated" and action.title.endswith("(unsafe)") and not action.is_preferred


@in_editor
async def test_an_edit_shows_in_the_other_file_that_it_affects(editor):
    memory = "def recent(history):\n    return history[-9:]\n"
    write(editor.folder, {"memory.py": memory})
    editor.type("memory.py", memory)
    editor.type("bot.py", CHAT)
    await editor.diagnostics("bot.py")
    assert await editor.diagnostics("memory.py") == []
    editor.type("bot.py", "import memory\n" + CHAT.replace("=history)", "=memory.recent(history))"))
    [found] = await editor.diagnostics("memory.py")
    assert found.related_information[0].location.uri == editor.uri("bot.py")


@in_editor
async def test_settings_and_files_on_disk_are_followed(editor):
    write(editor.folder, {"memory.py": "def recent(history):\n    return history[-9:]\n"})
    editor.type("bot.py", "import memory\n" + CHAT.replace("=history)", "=memory.recent(history))"))
    assert len(await editor.diagnostics("memory.py")) == 1 and editor.watched
    editor.save_elsewhere("memory.py", "def recent(history):\n    return history\n")
    assert await editor.diagnostics("memory.py") == []
    editor.type("bot.py", TRIMMED)
    assert len(await editor.diagnostics("bot.py")) == 1
    editor.save_elsewhere("prefixlint.toml", 'ignore = ["history-truncated"]')
    assert await editor.diagnostics("bot.py") == []
    editor.save_elsewhere("prefixlint.toml", "ignroe = []")
    await editor.diagnostics("bot.py")
    await editor.actions("bot.py", types.Diagnostic(types.Range(types.Position(0, 0), types.Position(0, 0)), ""))
    assert "ignroe" in editor.messages[0]


@in_editor
async def test_a_file_that_cannot_be_read_does_not_look_clean(editor):
    editor.type("bot.py", TRIMMED + "def (\n")
    [found] = await editor.diagnostics("bot.py")
    assert found.message.startswith("not checked: syntax error")


@pytest.mark.parametrize("name", ["bot.py", "new.py"])
def test_standard_input_is_checked_within_its_project(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"prefixlint.toml": "", "bot.py": CHAT, "memory.py": "def recent(all):\n    return all[-9:]\n"})
    text = "import memory\n" + CHAT.replace("=history)", "=memory.recent(history))")
    done = cli("check", "--stdin-filename", name, "--format", "concise", input=text)
    [line] = done.stdout.splitlines()
    assert done.exit_code == 1 and line.startswith("memory.py:2:12: error[history-truncated] ")
    assert cli("check", "--stdin-filename", name, "--fix", input=text).exit_code == 2


@in_editor
async def test_an_action_fits_a_closed_file_that_has_changed_on_disk(editor):
    code = script(arguments="system=prompt(), messages=history", setup="from prompts import prompt")
    write(editor.folder, {"bot.py": code})
    editor.type("prompts.py", 'import time\n\n\ndef prompt():\n    return f"Help. It is {time.time()}."\n')
    (found,) = await editor.diagnostics("prompts.py")
    write(editor.folder, {"bot.py": "# A new line.\n" + code})
    (action,) = await editor.actions("prompts.py", found)
    first = min(edit.range.start.line for edit in action.edit.changes[editor.uri("bot.py")])
    assert first == 1 + code.splitlines().index("from prompts import prompt")


@in_editor
async def test_the_guard_is_an_action_that_creates_its_file(editor):
    editor.type("bot.py", REWRITTEN)
    (action,) = await editor.actions("bot.py", *await editor.diagnostics("bot.py"))
    created, *edited = action.edit.document_changes
    texts = {change.text_document.uri: "".join(edit.new_text for edit in change.edits) for change in edited}
    assert created.uri == editor.uri("claude_guard.py") and "def guard(" in texts[created.uri]
    assert texts[editor.uri("bot.py")].endswith("guard()")


@in_editor
async def test_only_the_kinds_of_action_that_are_asked_for(editor):
    editor.type("my bot.py", CLOCKED)
    (found,) = await editor.diagnostics("my bot.py")
    assert len(await editor.actions("my bot.py", found, only=["quickfix"])) == 1
    assert not await editor.actions("my bot.py", found, only=["source.organizeImports"])


@pytest.mark.parametrize(("last", "status"), [([{"id": 2, "method": "shutdown"}], 0), ([], 1)])
def test_the_exit_code_says_whether_it_was_shut_down(last, status):
    messages = [{"id": 1, "method": "initialize", "params": {"capabilities": {}}}, *last, {"method": "exit"}]
    bodies = (json.dumps({"jsonrpc": "2.0", **message}) for message in messages)
    stream = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    assert prefixlint_process("server", "--stdio", "--clientProcessId=1", stdin=stream).returncode == status
