"""Runs a script in a new process that is forked from one which has imported the SDK. That import takes seconds."""

import contextlib
import io
import multiprocessing
import os
import runpy
import subprocess
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["anthropic"])


def run_script(*arguments):
    with ProcessPoolExecutor(1, CONTEXT) as pool:
        return pool.submit(_run, arguments, os.getcwd(), dict(os.environ)).result()


def _run(arguments, folder, environment):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, sys.path[0] = list(arguments), folder
    with contextlib.redirect_stderr(io.StringIO()) as stderr:
        try:
            runpy.run_path(arguments[0], run_name="__main__")
        except Exception:
            return subprocess.CompletedProcess(arguments, 1, stderr=stderr.getvalue() + traceback.format_exc())
    return subprocess.CompletedProcess(arguments, 0, stderr=stderr.getvalue())
