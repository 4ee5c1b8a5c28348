"""Runs a program on a system that lacks some guards, as Ubuntu 24.04 and containers lack namespaces.

    python guards.py GUARD PROGRAM ...

A seccomp filter has the kernel refuse the calls that the better guards need. With `user-namespace`, root becomes an
ordinary user who owns root's files.
"""

import ctypes
import errno
import os
import platform
import struct
import sys

UNSHARE = {"x86_64": 272, "aarch64": 97}.get(platform.machine())
LANDLOCK_CREATE_RULESET = 444
REFUSED = {"overlay": [], "landlock": [UNSHARE], "none": [UNSHARE, LANDLOCK_CREATE_RULESET]}


def with_guard(guard, program):
    """The command that starts `program` where this is the best guard."""
    return [sys.executable, __file__, guard, *program]


def refuse(calls):
    load_number, jump_if_equal, answer, allow, fail = 0x20, 0x15, 0x06, 0x7FFF0000, 0x50000 | errno.EPERM
    program = [(load_number, 0, 0, 0)]
    for call in calls:
        program += [(jump_if_equal, 0, 1, call), (answer, 0, 0, fail)]
    program.append((answer, 0, 0, allow))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    libc, no_new_privileges, set_seccomp = ctypes.CDLL(None), 38, 22
    assert libc.prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert libc.prctl(set_seccomp, 2, struct.pack("HP", len(program), ctypes.addressof(code))) == 0


if __name__ == "__main__":
    guard, *command = sys.argv[1:]
    if guard == "user-namespace":
        command = ["unshare", "--map-user=1000", "--map-group=1000", *command]
    else:
        refuse(REFUSED[guard])
    os.execvp(command[0], command)
