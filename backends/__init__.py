"""The engine under both the wizard and --auto."""


def version() -> str:
    from importlib.metadata import version as installed

    return installed("labready")
