"""Loads the probe into an interpreter that may lack prefixlint, then runs the `sitecustomize` that this one shadows."""

import importlib.machinery
import importlib.util
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))


def _load(spec: "importlib.machinery.ModuleSpec | None") -> None:
    if spec and spec.loader:
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


try:
    _load(importlib.util.spec_from_file_location("_prefixlint_probe", os.path.join(HERE, "..", "probe", "__init__.py")))
    sys.modules["_prefixlint_probe"].install()
finally:
    _load(importlib.machinery.PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != HERE]))
