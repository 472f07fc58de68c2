"""Writes interleaved rows with h5py, plainly and compressed, and reads all of them back on each rank."""

import h5py
import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
expected = numpy.arange(64 * world.size * 100).reshape(-1, 100)
mine = slice(world.rank, None, world.size)
with h5py.File("rows.h5", "w", driver="mpio", comm=world) as file:
    file.create_dataset("plain", expected.shape, expected.dtype)[mine] = expected[mine]
    compressed = file.create_dataset("compressed", expected.shape, expected.dtype, chunks=(16, 50), compression="gzip")
    with compressed.collective:
        compressed[mine] = expected[mine]
with h5py.File("rows.h5", "r", driver="mpio", comm=world) as file:
    if all((file[name][:] == expected).all() for name in ("plain", "compressed")):
        print(f"right on {world.size} ranks")
