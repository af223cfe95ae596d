"""A parts desk behind a provider class. Its prompt has a clock, and its closing call leaves out the tools."""

import sys

from shop.desk import Desk
from shop.providers import Claude

desk = Desk(Claude())
for line in sys.stdin:
    print(desk.ask(line.strip()))
