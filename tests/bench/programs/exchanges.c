/* Patterns of messages that more than one group times. */
#include "harness.h"

/* A window's receive buffers take at most this much, unless it has only one. */
enum { WINDOW_BYTES = 8 << 20 };

void latency(size_t bytes) {
    char *out = filled(bytes, rank), *in = blank(bytes);
    TIMED(2) round_trip(out, in, bytes, MPI_BYTE, 0, WORLD);
    expect_filled(in, bytes, peer);
}

void send_window(const char *out, char *in, size_t bytes, int depth, int tag) {
    MPI_Request requests[DEEPEST_WINDOW];
    for (int i = 0; i < depth; i++) {
        if (rank == 0) MPI_Isend(out, bytes, MPI_BYTE, peer, tag, WORLD, &requests[i]);
        else MPI_Irecv(in + i * bytes, bytes, MPI_BYTE, peer, tag, WORLD, &requests[i]);
    }
    MPI_Waitall(depth, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, peer, tag, WORLD, MPI_STATUS_IGNORE);
    else MPI_Send(NULL, 0, MPI_BYTE, peer, tag, WORLD);
}

void stream(size_t bytes) {
    int depth = DEEPEST_WINDOW;
    while (depth > 1 && depth * bytes > WINDOW_BYTES) depth /= 2;
    char *out = filled(bytes, 0), *in = blank(depth * bytes);
    TIMED(depth) send_window(out, in, bytes, depth, 0);
    for (int i = 0; rank == 1 && i < depth; i++) expect_filled(in + i * bytes, bytes, 0);
}

void halo(size_t bytes) {
    int sides[2] = {(rank + ranks - 1) % ranks, (rank + 1) % ranks};
    char *out[2] = {filled(bytes, 2 * rank), filled(bytes, 2 * rank + 1)}, *in[2] = {blank(bytes), blank(bytes)};
    MPI_Request requests[4];
    TIMED(1) {
        for (int i = 0; i < 2; i++) MPI_Irecv(in[i], bytes, MPI_BYTE, sides[i], !i, WORLD, &requests[i]);
        for (int i = 0; i < 2; i++) MPI_Isend(out[i], bytes, MPI_BYTE, sides[i], i, WORLD, &requests[2 + i]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; i < 2; i++) expect_filled(in[i], bytes, 2 * sides[i] + !i);
}
