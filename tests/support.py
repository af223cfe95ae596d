import json
import re
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from prefixlint.cli import main

ROOT = Path(__file__).parent.parent
CORPUS = ROOT / "corpus"
EXPECT = re.compile(r"# expect: ([\w-]+)(?: (error|warning|note))?")

CHAT = """\
import anthropic

client = anthropic.Anthropic()
history = []


def ask(question):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model="claude-fable-5-1", max_tokens=99, system="Help.", messages=history)
    history.append({"role": "assistant", "content": reply.content})
"""
TRIMMED = CHAT.replace("    reply =", "    del history[:-9]\n    reply =")
REWRITTEN = CHAT.replace("    reply =", '    history[0] = {"role": "user", "content": question}\n    reply =')
"""It has no fix at the cause."""
CLOCKED = "import time\n" + CHAT.replace('"Help."', 'f"Help. It is {time.ctime()}."')


def cli(*arguments, **options):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False, **options)


def prefixlint_process(*arguments, stdin=""):
    return subprocess.run([sys.executable, "-m", "prefixlint", *arguments], input=stdin, capture_output=True, text=True)


def run_offline(program, *flags, stdin=""):
    options = ["--offline", "--format", "json", "--output", "run.json", *flags]
    done = prefixlint_process("run", *options, "--", sys.executable, program, stdin=stdin)
    assert done.returncode < 2, done.stderr
    print(done.stderr)
    return json.loads(Path("run.json").read_text())


def check_json(*arguments):
    return json.loads(cli("check", "--format", "json", *arguments).stdout)


def rules(*arguments):
    return [finding["rule"] for finding in check_json(*arguments)["findings"]]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, files):
    if not (folder / ".git").exists():
        folder.mkdir(exist_ok=True)
        git(folder, "init", "-q", "-b", "main")
    write(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "change")
    return git(folder, "rev-parse", "HEAD")


def programs(group):
    return sorted(path for path in (CORPUS / group).iterdir() if path.suffix == ".py" or (path / "main.py").exists())


def sources(program):
    if program.is_file():
        return {"main.py": program.read_text(encoding="utf-8")}
    return {path.relative_to(program).as_posix(): path.read_text(encoding="utf-8") for path in program.rglob("*.py")}


def expected(files):
    return sorted(
        (name, number, match[1], match[2] or "error")
        for name, text in files.items()
        for number, line in enumerate(text.splitlines(), 1)
        for match in EXPECT.finditer(line)
    )


def found(report):
    return sorted((finding.path, finding.line, finding.rule, finding.severity) for finding in report.findings)


def script(before="", arguments="messages=history", setup="", after=""):
    request = f'reply = client.messages.create(model="claude-fable-5-1", max_tokens=99, {arguments})'
    lines = [
        'history.append({"role": "user", "content": question})',
        *before.splitlines(),
        request,
        'history.append({"role": "assistant", "content": reply.content})',
        *after.splitlines(),
    ]
    head = CHAT.partition("def ask")[0]
    return f"import time\n{head}{setup}\n\ndef ask(question):\n" + "".join(f"    {line}\n" for line in lines)


def documented_store(heading):
    """The code under that heading of the guard's page, without its import of the guard."""
    page = (ROOT / "docs" / "guard.md").read_text(encoding="utf-8")
    code = re.search(rf"### {heading}\n.*?```python\n(.*?)```", page, re.S)[1]
    return re.sub(r"from \S*claude_guard import.*", "", code)
