"""Pack a prefix as a wheel that unpacks into a virtual environment. This is also the backend that pip calls."""

from __future__ import annotations

import base64
import hashlib
import os
import platform
import stat
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAUNCHERS = ("mpirun", "mpiexec")


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    """Build Weft and its wheel, and return the wheel's name."""
    command = ["sh", str(ROOT / "scripts/package"), "wheel", wheel_directory]
    printed = subprocess.check_output(command, env={**os.environ, "PYTHON": sys.executable}, text=True)
    return Path(printed.strip()).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Pack the committed sources, and return the archive's name."""
    package = subprocess.check_output(["cargo", "pkgid", "weft-mpi"], cwd=ROOT, text=True)
    version = package.strip().replace("#", "@").rpartition("@")[2]
    archive = Path(sdist_directory, f"weft_mpi-{version}.tar.gz").resolve()
    options = [f"--prefix=weft_mpi-{version}/", f"--add-virtual-file=weft_mpi-{version}/PKG-INFO:{metadata(version)}"]
    subprocess.check_call(["git", "archive", *options, f"--output={archive}", "HEAD"], cwd=ROOT)
    return archive.name


def metadata(version: str) -> str:
    """Describe the package to pip."""
    summary = "MPI 5.0 whose components are chosen at run time"
    return f"Metadata-Version: 2.2\nName: weft-mpi\nVersion: {version}\nSummary: {summary}\nLicense: MIT\n"


def forwarding_library(soname: str, target: str) -> bytes:
    """Return an empty library that needs `target`, a path from the library's own folder."""
    with tempfile.TemporaryDirectory() as folder:
        link = ["cc", "-shared", "-nostdlib", "-s", "-x", "c", os.devnull, "-x", "none", "-Wl,--no-as-needed"]
        subprocess.check_call([*link, f"-Wl,-soname,$ORIGIN/{target}", "-o", "target.so"], cwd=folder)
        subprocess.check_call([*link, f"-Wl,-soname,{soname}", "target.so", "-o", "forward.so"], cwd=folder)
        return Path(folder, "forward.so").read_bytes()


def contents(path: Path) -> bytes:
    """Return a file's bytes or, since a wheel holds no symbolic links, those of something that acts as one."""
    # The loader would take a library that forwards to its own name for its target, and a launcher must start fast.
    if path.resolve().name == path.name or path.name in LAUNCHERS:
        return path.read_bytes()
    target = os.readlink(path)
    if path.parent.name == "bin":
        return f'#!/bin/sh\nexec "$(dirname "$(readlink -f "$0")")/{target}" {path.name} "$@"\n'.encode()
    if path.parent.name == "lib" and path.suffix == ".so":
        return f"INPUT({target})\n".encode()
    return forwarding_library(path.name, target)


def pack(prefix: Path, version: str, folder: Path) -> str:
    """Write the wheel of `prefix` into `folder`, and return its name."""
    tag = f"py3-none-manylinux_{platform.libc_ver()[1].replace('.', '_')}_{platform.machine()}"
    data, info = f"weft_mpi-{version}.data/data", f"weft_mpi-{version}.dist-info"
    names = (prefix / "share/weft/files").read_text().splitlines()
    files = {f"{data}/{name}": (contents(prefix / name), (prefix / name).stat().st_mode) for name in names}
    # mpi4py's wheels look here for an MPI of MPICH's family.
    files[f"{data}/lib/libmpi.so.12"] = (forwarding_library("libmpi.so.12", "weft/abi/libweft_mpich.so"), 0o755)
    files[f"{info}/METADATA"] = (metadata(version).encode(), 0o644)
    files[f"{info}/WHEEL"] = (f"Wheel-Version: 1.0\nGenerator: weft\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(), 0o644)

    record = ""
    for name, (content, _) in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(content)}\n"
    files[f"{info}/RECORD"] = (f"{record}{info}/RECORD,,\n".encode(), 0o644)

    wheel = folder / f"weft_mpi-{version}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, (content, mode) in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel.name


if __name__ == "__main__":
    print(pack(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])))
