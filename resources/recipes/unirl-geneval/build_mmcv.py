"""Builds mmcv-full's wheel in the current folder. Its arguments are those of `pip wheel`.

Each of mmcv's 73 files includes torch's headers. Compiling those once takes the build from most of an hour to minutes.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile

import torch
from torch.utils.cpp_extension import include_paths


def precompile(folder: str) -> "list[str]":
    """The flags that use the header; none where the compiler cannot make it."""
    header = os.path.join(folder, "torch_types.h")
    with open(header, "w", encoding="utf-8") as file:
        file.write("#ifdef __cplusplus\n#include <torch/types.h>\n#endif\n")
    # It is used only where these are the flags of the real build.
    flags = shlex.split(" ".join([*sysconfig.get_config_vars("CFLAGS", "CCSHARED"), os.environ.get("CFLAGS", "")]))
    flags += ["-pthread", "-std=c++17", f"-D_GLIBCXX_USE_CXX11_ABI={int(torch._C._GLIBCXX_USE_CXX11_ABI)}"]
    flags += [f"-I{path}" for path in (*include_paths(), sysconfig.get_path("include"))]
    done = subprocess.run([os.environ.get("CXX", "c++"), *flags, "-x", "c++-header", header, "-o", f"{header}.gch"])
    return ["-include", header] if done.returncode == 0 else []


def main(arguments: "list[str]") -> int:
    env = dict(os.environ)
    if env["LABREADY_DEVICE"] == "cpu":
        env["CUDA_VISIBLE_DEVICES"] = ""  # a visible GPU would select a CUDA build by itself
    else:
        env["FORCE_CUDA"] = "1"
        if not torch.cuda.is_available():  # as on a login node: compile for all that this torch serves
            archs = [flag[3:] for flag in torch._C._cuda_getArchFlags().split() if flag.startswith("sm_")]
            env.setdefault(
                "TORCH_CUDA_ARCH_LIST", ";".join(f"{arch[:-1]}.{arch[-1]}" for arch in archs if int(arch) >= 60)
            )
    with tempfile.TemporaryDirectory() as folder:
        env["CFLAGS"] = " ".join([env.get("CFLAGS", ""), *map(shlex.quote, precompile(folder))])
        env.setdefault("MAX_JOBS", str(min(os.cpu_count() or 1, 16)))
        return subprocess.call([sys.executable, "-m", "pip", "wheel", *arguments], env=env)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
