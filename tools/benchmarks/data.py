"""labready's own memory while it fetches and unpacks data from a server on loopback."""

import hashlib
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import zstandard

from tools.benchmarks.bench import LABREADY, Bench, row

_FRAME_BYTES = 10_000_000
_RECIPE = """
name = "data"
program = "checks.py"
checks = [{{ id = "size", title = "Size", needs_data = ["set"] }}]

[[data]]
id = "set"
title = "Set"
path = "set"
url = "{url}"
sha256 = "{sha256}"
unpack = "zstd"
unpacked_bytes = {size}
"""
_CHECKS = "def size(ctx):\n    open(ctx.data['set'], 'rb').close()\n    ctx.ran_at('cpu')\n"


def _peak_mb(bench: Bench, frames: int) -> float:
    frame, digest = zstandard.compress(os.urandom(_FRAME_BYTES)), hashlib.sha256()
    for _frame in range(frames):
        digest.update(frame)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Length: {frames * len(frame)}\r\n\r\n".encode())
            for _frame in range(frames):
                self.wfile.write(frame)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/set.zst"
        (bench.place / "recipe.toml").write_text(
            _RECIPE.format(url=url, sha256=digest.hexdigest(), size=frames * _FRAME_BYTES)
        )
        (bench.place / "checks.py").write_text(_CHECKS)
        bench.empty("project")
        command = [*LABREADY, "--auto", "--project", "recipe.toml", "--dir", "project", "--with-data"]
        run, highest = subprocess.Popen(command, env=bench.env, cwd=bench.place, stdout=subprocess.DEVNULL), 0
        while run.poll() is None:
            with suppress(psutil.Error):
                highest = max(highest, psutil.Process(run.pid).memory_info().rss)
            time.sleep(0.01)
        server.shutdown()
    if run.returncode:
        sys.exit("the data did not arrive")
    return highest / 1e6


def peak_memory(bench: Bench) -> None:
    large, small = ([_peak_mb(bench, frames) for _round in range(bench.rounds)] for frames in (500, 50))
    row("Peak memory, fetching and unpacking 5 GB", large, "0.5 GB", small, "no growth", "MB")
