"""Cases that go through mpi4py, timed by the C harness: python.py MPI4PY_MODULE HARNESS_LIBRARY ARGUMENT..."""

import ctypes
import os
import sys
import traceback
from array import array

import mpi4py

os.environ["MPI4PY_MPIABI"] = sys.argv[1]
# This brings in the MPI that it was linked with, which mpi4py then finds loaded.
harness = ctypes.CDLL(sys.argv[2], ctypes.RTLD_GLOBAL)
harness.next_batch.restype = ctypes.c_long
mpi4py.rc(initialize=False, finalize=False)
from mpi4py import MPI  # noqa: E402

world = MPI.COMM_WORLD


def timed(operations):
    while turns := harness.next_batch(operations):
        yield from range(turns)


def message(size, seed):
    return (bytes(range(seed + 1, seed + 200)) * (size // 199 + 1))[:size]


def latency(size, rank, peer):
    out, into = message(size, rank), bytearray(size)
    for _ in timed(2):
        if rank == 0:
            world.Send(out, peer)
        world.Recv(into, peer)
        if rank == 1:
            world.Send(out, peer)
    return into == message(size, peer)


def pickled(size, rank, peer):
    out = {"data": message(size, rank)}
    for _ in timed(2):
        if rank == 0:
            world.send(out, peer)
        received = world.recv(source=peer)
        if rank == 1:
            world.send(out, peer)
    return received == {"data": message(size, peer)}


def allreduce(size, rank, peer):
    indexes = range(size // 8)
    own = array("d", (index + rank for index in indexes))
    sums = array("d", bytes(8 * len(own)))
    for _ in timed(1):
        world.Allreduce(own, sums)
    return list(sums) == [2 * index + rank + peer for index in indexes]


@ctypes.CFUNCTYPE(None, ctypes.c_size_t)
def measure(size):
    try:
        case = globals()[ctypes.c_char_p.in_dll(harness, "case_name").value.decode()]
        harness.expect(case(size, world.rank, world.rank ^ 1))
    except Exception:
        # ctypes would swallow it, and the case would pass.
        traceback.print_exc()
        os._exit(1)


ctypes.c_void_p.in_dll(harness, "python_case").value = ctypes.cast(measure, ctypes.c_void_p).value
words = [ctypes.create_string_buffer(os.fsencode(word)) for word in sys.argv[2:]]
sys.exit(harness.main(len(words), (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))))
