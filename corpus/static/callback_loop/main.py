"""The loop is handed the function that makes the request."""

import sys

from llm import claude
from loop import run

PROVIDERS = {"claude": claude}
run(PROVIDERS[sys.argv[1]], sys.stdin)
