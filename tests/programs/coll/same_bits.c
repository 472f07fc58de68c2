/* ranks: 3 7. A floating-point sum has the same bits on every rank, at every root and length, and in every call. */
#include "check.h"
#include <math.h>

enum { LONG = 20000, PERIOD = 10 };

int main(void) {
    static double terms[LONG], sums[LONG], first[PERIOD];
    static const int lengths[] = {PERIOD, 300, LONG};
    double prefix[PERIOD];
    start();
    for (int i = 0; i < LONG; i++) terms[i] = sin(1 + rank * PERIOD + i % PERIOD) * pow(10, (rank + i % PERIOD) % 7);
    MPI_Allreduce(terms, first, PERIOD, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Scan(terms, prefix, PERIOD, MPI_DOUBLE, MPI_SUM, WORLD);
    memcpy(sums, first, sizeof first);
    MPI_Bcast(sums, PERIOD, MPI_DOUBLE, 0, WORLD);
    CHECK(!memcmp(sums, first, sizeof first), "the ranks differ");
    /* The first calls go as messages, and later ones through shared memory. */
    for (int round = 0; round < 9; round++) {
        int length = lengths[(round + 2) % 3], root = round % size;
        MPI_Allreduce(terms, sums, length, MPI_DOUBLE, MPI_SUM, WORLD);
        for (int i = 0; i < length; i++) CHECK(sums[i] == first[i % PERIOD], "allreduce of %d", length);
        MPI_Reduce(terms, sums, length, MPI_DOUBLE, MPI_SUM, root, WORLD);
        for (int i = 0; rank == root && i < length; i++) CHECK(sums[i] == first[i % PERIOD], "reduce of %d", length);
        MPI_Scan(terms, sums, length, MPI_DOUBLE, MPI_SUM, WORLD);
        for (int i = 0; i < length; i++) CHECK(sums[i] == prefix[i % PERIOD], "scan of %d", length);
    }
    if (rank == 0) printf("%a %a %a\n", first[0], first[4], first[9]);
    return finish();
}
