"""Moves Python objects and buffers with mpi4py: by message, collective, window and file."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
before, after = (rank - 1) % size, (rank + 1) % size

for turn in range(2000):
    assert world.sendrecv({"from": rank, "turn": turn}, after) == {"from": before, "turn": turn}
    assert world.allreduce(turn) == turn * size
assert world.alltoall([(rank, peer) for peer in range(size)]) == [(peer, rank) for peer in range(size)]

cell = array("i", [-1])
window = MPI.Win.Create(cell, comm=world)
mine = array("i", [rank])
window.Fence()
window.Put(mine, after)
window.Fence()
window.Free()
assert cell[0] == before

file = MPI.File.Open(world, "ranks", MPI.MODE_CREATE | MPI.MODE_RDWR)
file.Write_ordered(mine)
file.Sync()
world.Barrier()
file.Sync()
everyone = array("i", [0] * size)
file.Read_at_all(0, everyone)
file.Close()
assert list(everyone) == list(range(size))

if rank == 0:
    print(f"right on {size} ranks")
