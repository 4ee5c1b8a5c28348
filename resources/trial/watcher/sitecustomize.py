"""Starts the watcher in any Python that a trial's command starts. Only a trial has this folder on PYTHONPATH."""

import os
import sys

if sys.version_info[:2] >= (3, 6):  # noqa: UP036 - a script may start Python 2
    __import__("labready_watch.start")

# The Python's own sitecustomize, which this one hides, runs as it would have.
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
this_module = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = this_module
