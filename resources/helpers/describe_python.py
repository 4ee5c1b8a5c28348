"""Prints what labready needs to know of the interpreter that runs it."""

import glob
import json
import os
import platform
import sys
import sysconfig
from importlib.util import find_spec


def main() -> None:
    bundled = [os.path.join(sysconfig.get_path("stdlib"), "ensurepip", "_bundled"), "/usr/share/python-wheels"]
    cpython = sys.implementation.name == "cpython"
    version = "{}.{}.{}".format(*sys.version_info[:3])
    markers = {
        "implementation_name": sys.implementation.name,
        "implementation_version": version,
        "os_name": os.name,
        "platform_machine": platform.machine(),
        "platform_python_implementation": platform.python_implementation(),
        "platform_system": platform.system(),
        "python_full_version": version,
        "python_version": version.rpartition(".")[0],
        "sys_platform": sys.platform,
    }
    description = {
        "executable": sys.executable,
        "base_executable": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
        "version": version,
        "prefix": sys.prefix,
        "site_packages": sysconfig.get_path("purelib"),
        "search_path": [entry for entry in sys.path if os.path.isdir(entry)],
        "markers": markers,
        "include": sysconfig.get_path("include"),
        "bundled_wheels": next(
            (one for one in bundled if glob.glob(os.path.join(glob.escape(one), "pip-*.whl"))), None
        ),
        "lacks": [name for name in ("ssl", "ctypes", "sqlite3", "lzma", "bz2") if find_spec("_" + name) is None],
        "unusual": not cpython or sys.maxsize < 2**32 or bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    }
    print("\n" + json.dumps(description))


if __name__ == "__main__":
    main()
