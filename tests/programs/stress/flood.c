/* ranks: 2. btl: tcp. A flood of unexpected messages makes its sender wait, and the last of many sends can be received first. */
#include "check.h"
#include "memory.h"

enum { INTS = 64, PENDING = 50000, BOUND_KB = 32 << 10 };

static void flood(int messages) {
    int data[INTS] = {0}, found;
    long before = kilobytes("/proc/self/status", "VmHWM:");
    /* The receiver takes in whatever comes, and matches none of it. */
    for (double until = MPI_Wtime() + 0.3; rank == 1 && MPI_Wtime() < until;)
        MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE);
    for (int i = 0; i < messages; i++) {
        data[INTS - 1] = rank == 0 ? i : -1;
        if (rank == 0) MPI_Send(data, INTS, MPI_INT, 1, 0, WORLD);
        if (rank == 1) MPI_Recv(data, INTS, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(data[INTS - 1] == i);
    }
    long grown = kilobytes("/proc/self/status", "VmHWM:") - before;
    CHECK(grown < BOUND_KB, "grew by %ld KiB", grown);
}

static void last_first(void) {
    static int data[PENDING][INTS];
    static MPI_Request requests[PENDING];
    for (int i = 0; rank == 0 && i < PENDING; i++) {
        data[i][0] = i;
        MPI_Isend(data[i], INTS, MPI_INT, 1, i, WORLD, &requests[i]);
    }
    if (rank == 0) MPI_Waitall(PENDING, requests, MPI_STATUSES_IGNORE);
    for (int i = PENDING - 1; rank == 1 && i >= 0; i -= i > PENDING - 100 ? 1 : PENDING) {
        MPI_Recv(data[i], INTS, MPI_INT, 0, i, WORLD, MPI_STATUS_IGNORE);
        CHECK(data[i][0] == i);
    }
    for (int i = 0; rank == 1 && i < PENDING - 100; i++)
        MPI_Irecv(data[i], INTS, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
    if (rank == 1) MPI_Waitall(PENDING - 100, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < PENDING; i++) CHECK(data[i][0] == i);
}

int main(int argc, char **argv) {
    start();
    flood(argc > 1 ? atoi(argv[1]) : 200000);
    last_first();
    return finish();
}
