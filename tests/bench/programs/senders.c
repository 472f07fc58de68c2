/* All other ranks send to the first, which takes their messages with MPI_ANY_SOURCE. The time is one message's. */
#include "harness.h"

enum { BURST = 16 };

static void any_source(size_t bytes) {
    int messages = BURST * (ranks - 1), *taken = blank(ranks * sizeof *taken);
    char *buffer = filled(bytes, rank);
    MPI_Status status;
    /* Tag 1 marks the first turn, whose messages are read. It is not among the timed ones. */
    for (long turns, tag = 1; (turns = next_batch(messages));) {
        for (long turn = 0; turn < turns; turn++, tag = 0) {
            for (int i = 0; rank != 0 && i < BURST; i++) MPI_Send(buffer, bytes, MPI_BYTE, 0, tag, WORLD);
            for (int i = 0; rank == 0 && i < messages; i++) {
                MPI_Recv(buffer, bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
                if (status.MPI_TAG) expect_filled(buffer, bytes, status.MPI_SOURCE);
                taken[status.MPI_SOURCE]++;
            }
            MPI_Barrier(WORLD);
        }
    }
    for (int i = 1; i < ranks; i++) expect(taken[i] == taken[1]);
}

const int thread_level = MPI_THREAD_SINGLE;
const Case cases[] = {
    {"any-source", any_source, "8 3000 100000"},
    {0},
};
