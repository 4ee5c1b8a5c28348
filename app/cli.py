"""Reads the command line, hands it to its command, and turns whatever ends that into output and an exit code."""

import importlib
import io
import os
import sys

from app import arguments as grammar
from backends import i18n
from backends.system import secrets


def run(words: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    own_words = words[: words.index("--")] if "--" in words else words
    as_json = "--json" in own_words
    asked = [*own_words[own_words.index("--language") + 1 :], ""][0] if "--language" in own_words else ""
    i18n.set_language(asked if asked in i18n.LANGUAGES else i18n.system_language())
    secrets.remember_environment()
    try:
        arguments = grammar.parse(words)
        if arguments.version:
            from backends import version

            print(f"labready {version()}")
            return 0
        i18n.set_language(arguments.language or i18n.language())
        if arguments.command:
            return int(arguments.run(arguments))
        return int(importlib.import_module("app.commands.auto" if arguments.auto else "app.window").run(arguments))
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Exception, KeyboardInterrupt) as error:
        from app.output import finish, report_of

        return finish(report_of(error), as_json)
