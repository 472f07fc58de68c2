/* Messages between two ranks. */
#include "harness.h"

enum { MATCH_DEPTH = 3000 };

/* The sender writes each message and the receiver reads it. */
static void latency_touched(size_t bytes) {
    char *out = blank(bytes), *in = blank(bytes);
    TIMED(2) {
        for (int sender = 0; sender < 2; sender++) {
            if (rank == sender) {
                memset(out, turn + 1, bytes);
                MPI_Send(out, bytes, MPI_BYTE, peer, 0, WORLD);
            } else {
                MPI_Recv(in, bytes, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
                expect_all(in, bytes, turn + 1);
            }
        }
    }
}

/* Each message has to get past the receives that were posted before its own. */
static void deep_match(size_t unused) {
    if (IS_BARE) return latency(8);
    MPI_Request *requests = blank(MATCH_DEPTH * sizeof *requests);
    int *tags = blank(MATCH_DEPTH * sizeof *tags);
    for (int i = 0; i < MATCH_DEPTH; i++) MPI_Irecv(&tags[i], 1, MPI_INT, peer, i + 1, WORLD, &requests[i]);
    latency(8);
    for (int tag = 1; tag <= MATCH_DEPTH; tag++) MPI_Send(&tag, 1, MPI_INT, peer, tag, WORLD);
    MPI_Waitall(MATCH_DEPTH, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MATCH_DEPTH; i++) expect(tags[i] == i + 1);
}

const int thread_level = MPI_THREAD_SINGLE;
const Case cases[] = {
    {"latency", latency, "8 3000 40000 600000 24000000"},
    {"latency-touched", latency_touched, "40000 600000 24000000"},
    {"stream", stream, "8 3000 40000 600000"},
    {"halo", halo, "12000"},
    {"match-3000-deep", deep_match, ""},
    {0},
};
