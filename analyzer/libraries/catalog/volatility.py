"""Library calls that may return something different each time. The interpreter and the judges share this table."""

import re
from functools import lru_cache

SOURCES = {
    "clock": r"\.(now|utcnow|today)|timezone\.local\w+|^time\.(time|monotonic|perf_counter)(_ns)?",
    "random": r"^(uuid\.uuid[1467]|random\.(?!seed)\w+|secrets\.\w+|os\.urandom)",
    "typed": r"(^streamlit\..*chat_input|stdin\.read\w*|Prompt\.ask|[cC]onsole(\(\))?\.input|\.prompt(_async)?"
    r"|\.(recv|receive\w*)|Queue\(\)\.get\w*)",
    "widget": r"^streamlit\.(.*\.)?(text_input|text_area|selectbox|radio|checkbox|toggle|multiselect|\w*slider"
    r"|number_input|button|file_uploader)",
    "listing": r"(^os\.(listdir|scandir|walk)|\.[ri]?glob|\.iterdir|\.list_tools)",
    "file": r"^(pkgutil\.(iter_modules|walk_packages)|importlib\.reload)"
    r"|\.(read|read_text|readlines)|^(json|yaml|toml\w*|pickle)\.(safe_)?load",
    "network": r"^(requests|httpx2?|urllib\.request|aiohttp|subprocess)\b.*\.(get|post|urlopen|run|check_output)"
    r"|^os\.popen",
    "database": r"^(?!re\.).*(Table\(\)\.(get_item|scan)|\.objects\.\w+|\.(execute|fetch(all|one|row|val)?|scalars?"
    r"|a?query|a?search|a?similarity_search\w*|find_one|a?retrieve|get_relevant_documents|hgetall|lrange|smembers))",
}
"""For each kind of `Origin`, a pattern for the end of the qualified names of the calls that produce it."""
SOURCE = re.compile("|".join(f"(?P<{kind}>(?:{pattern})$)" for kind, pattern in SOURCES.items()))
READS_CLOCK_BY_DEFAULT = {"time.strftime": 1, "time.ctime": 0, "time.asctime": 0, "time.localtime": 0, "time.gmtime": 0}
"""The number of arguments with which each function reads the clock. One more argument supplies the time to use."""
ALWAYS_NEW = frozenset({"clock", "random"})


@lru_cache(maxsize=20_000)
def kind_of_call(name: str, arguments: int) -> str | None:
    if arguments == READS_CLOCK_BY_DEFAULT.get(name):
        return "clock"
    match = SOURCE.search(name)
    return match.lastgroup if match else None
