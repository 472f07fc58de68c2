/* ranks: 20 64. Every rank exchanges with every other. Rank 0 prints the memory of all, page tables included. */
#include "check.h"
#include "memory.h"

int main(void) {
    start();
    for (int distance = 1; distance < size; distance++) {
        int to = (rank + distance) % size, from = (rank - distance + size) % size, out[50], in[50];
        for (int i = 0; i < COUNT(out); i++) out[i] = rank * size + to + i;
        MPI_Sendrecv(out, COUNT(out), MPI_INT, to, 0, in, COUNT(in), MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < COUNT(in); i++) CHECK(in[i] == from * size + rank + i);
    }
    MPI_Barrier(WORLD);
    long used = kilobytes("/proc/self/smaps_rollup", "Pss:") + kilobytes("/proc/self/status", "VmPTE:");
    MPI_Allreduce(MPI_IN_PLACE, &used, 1, MPI_LONG, MPI_SUM, WORLD);
    CHECK(used > 0 && used < 2000000, "%ld KiB", used);
    if (rank == 0) printf("%d ranks use %ld KiB\n", size, used);
    return finish();
}
