"""Installs the outside suites into the cache, and lists their tests.

The C programs are built once for the standard ABI, without a run path, so the same binaries serve every prefix.
"""

import contextlib
import dataclasses
import fcntl
import fnmatch
import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft-tests"
COMPILER = CACHE / "abi-cc"
MPI4PY = "4.1.2"
FOLDERS = "attr coll comm datatype errhan errors group info init io mpi_t part pt2pt rma spawn threads topo".split()
FORTRAN_FOLDERS = ["f77", "f90", "f08"]
NAMED = ["-fname", "data"]
# The ranks and the arguments are those of ROMIO's runtests script.
ROMIO_RUNS = [
    (4, NAMED, "simple async async-multiple atomicity coll_test excl file_info noncontig_coll2"),
    (4, NAMED, "misc shared_fp ordered_fp split_coll psimple"),
    (2, NAMED, "i_noncontig noncontig noncontig_coll"),
    (1, NAMED, "error status"),
    (4, ["-h", "-f", "data"], "aggregation1"),
    (4, ["data"], "aggregation2 hindexed darray_read"),
    (2, ["data"], "types_with_zeros"),
    (1, [], "syshints"),
]
# What a program or a folder expects of its launcher. Without room in the universe, the spawn tests spawn nothing.
SETTINGS = {
    "timeout": {"MPIEXEC_TIMEOUT": "2"},
    "spawn": {"MPIEXEC_UNIVERSE_SIZE": "64", "WEFT_MCA_mpi_connect_timeout": "5"},
}


def says_no_errors(status: int, output: str) -> bool:
    return status == 0 and re.search(r"^\s*No [Ee]rrors\s*$", output, re.MULTILINE) is not None


def succeeds(status: int, _output: str) -> bool:
    return status == 0


def ends_the_job(status: int, _output: str) -> bool:
    return status != 0


@dataclasses.dataclass
class Case:
    name: str
    ranks: int
    command: list[str]
    passes: Callable[[int, str], bool]
    environment: dict[str, str] = dataclasses.field(default_factory=dict)
    neighbours: list[Path] = dataclasses.field(default_factory=list)
    build_failure: str | None = None

    def __str__(self) -> str:
        settings = [f"{name}={value}" for name, value in self.environment.items()]
        arguments = [word for word in self.command[1:] if not os.path.isabs(word)]
        return " ".join([self.name, "on", str(self.ranks), *arguments, *settings])

    @property
    def folder(self) -> str:
        return self.name.split("/")[0]

    def cost(self) -> int:
        """Roughly how many elements a test of generated datatypes checks, and 0 for any other."""
        given = dict(word.split("=", 1) for word in self.command if "=" in word)
        members = sum(map(int, re.findall(r":(\d+)", given.get("-type", "")))) or 1
        count = int(given.get("-count") or given.get("-recvcnt") or 0)
        return count * members * int(given.get("-testsize", 0)) * self.ranks**2


def shell(script: str, *arguments: object, folder: Path) -> None:
    command = ["sh", "-ec", script, "sh", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stdout[-3000:]}\nthis failed in {folder}:\n{script}")


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def installed(name: str, script: str, *arguments: object) -> Path:
    """A folder of the cache that the script has filled, now or earlier."""
    folder = CACHE / name
    with locked(folder):
        if not (folder / ".complete").exists():
            print(f"installing {name} into {CACHE}", flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            shell(script, *arguments, folder=folder)
            (folder / ".complete").touch()
    return folder


def use_prefix(prefix: Path) -> None:
    if not (prefix / "bin/mpirun").exists():
        sys.exit(f"{prefix} has no bin/mpirun: install Weft, and name its folder with --prefix")
    os.environ["WEFT_TEST_PREFIX"] = str(prefix)
    libraries = [str(prefix / "lib"), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, libraries))
    CACHE.mkdir(parents=True, exist_ok=True)
    with locked(COMPILER):
        if not COMPILER.exists():
            shutil.copy(HERE / "abi-cc", COMPILER)


def identity() -> Case:
    folder = installed("identity", '"$1" "$2" -o identity', COMPILER, HERE / "identity.c")
    return Case("identity", 2, [str(folder / "identity")], succeeds)


def mpich_tree(fortran: bool) -> Path:
    source = installed("mpich-source", '"$1" mpich', HERE / "debian-source")
    prefix = os.environ["WEFT_TEST_PREFIX"]
    script = """
        tar -xf "$1"/mpich_*.orig.tar.* --strip-components=3 --wildcards '*/test/mpi'
        shift
        # Outside MPICH's own tree, it would leave out the tests of mpi_f08.
        sed -i 's/"$enable_f08" = "yes" -a "$FROM_MPICH"/"$enable_fc"/' configure
        ./configure MPIEXEC=true CFLAGS=-O0 --enable-strictmpi --disable-cxx --disable-perftest \
            --disable-dependency-tracking "$@"
        # It fills and checks every element, which is most of the time that the large tests take.
        # It also calls two constructors by the names that MPI 3.0 removed.
        make -j2 -C dtpools \
            CFLAGS='-O2 -DMPI_Type_hvector=MPI_Type_create_hvector -DMPI_Type_hindexed=MPI_Type_create_hindexed'
        make -j2 -C util
    """
    if not fortran:
        return installed("mpich-c", script, source, f"CC={COMPILER}", f"MPICC={COMPILER}", "--disable-fortran")
    # Fortran has no standard ABI, so these programs belong to one prefix.
    compilers = [f"{name}={prefix}/bin/mpifort" for name in ("F77", "FC", "MPIF77", "MPIFC")]
    compilers += [f"{name}={prefix}/bin/mpicc" for name in ("CC", "MPICC")]
    flags = [f"{name}=-O0 -fallow-argument-mismatch" for name in ("FFLAGS", "FCFLAGS")]
    name = f"mpich-fortran-{hashlib.sha256(prefix.encode()).hexdigest()[:8]}"
    return installed(name, script, source, *compilers, *flags)


def mpich_lines(tree: Path, folder: str) -> Iterator[Case]:
    for path in (tree / folder / "testlist", tree / folder / "testlist.dtp"):
        for line in path.read_text().splitlines() if path.exists() else []:
            program, *words = line.split("#")[0].split() or [""]
            if program and (tree / folder / program).is_dir():
                yield from mpich_lines(tree, f"{folder}/{program}")
            elif program:
                arguments = [word.removeprefix("arg=") for word in words if word.startswith("arg=")]
                # MPICH's own settings mean nothing here, so lines that differ only in them are one test.
                settings = [word[4:].partition("=") for word in words if re.match("env=(?!MPIR_)", word)]
                fatal = {"resultTest=TestErrFatal", "resultTest=TestStatus"} & set(words)
                environment = SETTINGS.get(program, {}) | SETTINGS.get(Path(folder).name, {})
                yield Case(
                    f"{folder}/{program}",
                    int(words[0]) if words else 2,
                    [str(tree / folder / program), *arguments],
                    ends_the_job if fatal else says_no_errors,
                    environment | {name: value for name, _, value in settings},
                )


def build(cases: list[Case]) -> None:
    for folder in dict.fromkeys(Path(case.command[0]).parent for case in cases):
        here = [case for case in cases if Path(case.command[0]).parent == folder]
        missing = {Path(case.command[0]).name for case in here if not Path(case.command[0]).exists()}
        log = ""
        if missing:
            targets = [] if folder.name == "spawn" else sorted(missing)
            with locked(folder):
                make = ["make", "-s", "-k", "-j2", *targets]
                log = subprocess.run(make, cwd=folder, capture_output=True, text=True, check=False).stderr
        programs = [path for path in folder.iterdir() if folder.name == "spawn" and os.access(path, os.X_OK)]
        for case in here:
            case.neighbours = programs
            if not Path(case.command[0]).exists():
                program = Path(case.command[0]).name
                case.build_failure = "\n".join(["not built", *(line for line in log.splitlines() if program in line)])


def mpi4py_cases(excluded: list[str]) -> Iterator[Case]:
    script = """
        "$1" -m venv .
        bin/pip -q install numpy cython setuptools wheel
        bin/pip -q download --no-deps --no-binary mpi4py --no-build-isolation "mpi4py==$3"
        tar -xf "mpi4py-$3.tar.gz"
        MPICC="$2" CFLAGS='-O0 -g0' bin/pip -q install --no-build-isolation "./mpi4py-$3"
    """
    folder = installed(f"mpi4py-{MPI4PY}", script, sys.executable, COMPILER, MPI4PY)
    for path in sorted((folder / f"mpi4py-{MPI4PY}/test").glob("test_*.py")):
        left_out = [name.removeprefix("mpi4py/") for name in excluded if name.startswith(f"mpi4py/{path.stem}.")]
        command = [str(folder / "bin/python"), str(HERE / "unittests.py"), str(path), *left_out]
        yield from (Case(f"mpi4py/{path.stem}", ranks, command, succeeds) for ranks in (2, 3))


def romio_cases() -> Iterator[Case]:
    source = installed("mpich-source", '"$1" mpich', HERE / "debian-source")
    script = """
        tar -xf "$1"/mpich_*.orig.tar.* --strip-components=5 --wildcards '*/src/mpi/romio/test'
        rm Makefile.*
        cp misc.c.in misc.c
        printf 'CC = %s\\nCFLAGS = -w -DMPIO_Request=MPI_Request -DMPIO_Wait=MPI_Wait\\n' "$2" >Makefile
    """
    folder = installed("romio", script, source, COMPILER)
    for ranks, arguments, programs in ROMIO_RUNS:
        for program in programs.split():
            yield Case(f"romio/{program}", ranks, [str(folder / program), *arguments], says_no_errors)
    yield Case("romio/external32", 1, [str(folder / "external32")], succeeds)


def cases(names: list[str], excluded: list[str]) -> list[Case]:
    """The distinct tests that the names choose, ready to run unless they are excluded."""
    names = [name.rstrip("/") for name in names] or [*FOLDERS, "romio", "mpi4py"]
    found: list[Case] = []
    for folder in dict.fromkeys(name.split("/")[0] for name in names):
        if folder == "mpi4py":
            found += mpi4py_cases(excluded)
        elif folder == "romio":
            found += romio_cases()
        elif folder in FOLDERS + FORTRAN_FOLDERS:
            found += mpich_lines(mpich_tree(folder in FORTRAN_FOLDERS), folder)
    chosen: dict[str, Case] = {}
    for name in names:
        matching = [case for case in found if any(fnmatch.fnmatch(case.name, it) for it in (name, f"{name}/*"))]
        if not matching:
            sys.exit(f"no test is named {name}; the folders are {', '.join(FOLDERS + FORTRAN_FOLDERS)}, romio and mpi4py")
        chosen |= {str(case): case for case in matching}
    compiled = [case for case in chosen.values() if not case.name.startswith("mpi4py/")]
    build([case for case in compiled if not any(fnmatch.fnmatch(case.name, pattern) for pattern in excluded)])
    return list(chosen.values())
