/* ranks: 2 5. Blocks of very different sizes reach their places, along every edge of a graph and among all ranks. */
#include "check.h"

enum { MOST = 16, LONGEST = 300000, ROUNDS = 30 };
static int out[MOST * LONGEST], in[MOST * LONGEST];

/* The count of the nth block between two ranks. Some share a step, some take several, and some go as messages. */
static int count_of(int from, int to, int nth, int round) {
    static const int counts[] = {0, 1, 7, 190, 5003, 1, 8100, 70001, 0, 3, LONGEST};
    return counts[(3 * from + 5 * to + 7 * nth + round) % COUNT(counts)];
}

static int value_of(int from, int to, int nth, int index) { return index * 1024 + from * 128 + to * 16 + nth; }

static int nth_of(const int *ranks, int block) {
    int nth = 0;
    for (int i = 0; i < block; i++) nth += ranks[i] == ranks[block];
    return nth;
}

static void exchange(MPI_Comm comm, int is_graph, int outs, const int *to, int ins, const int *from) {
    int sent[MOST], taken[MOST], places[MOST];
    for (int i = 0; i < MOST; i++) places[i] = i * LONGEST;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request request = MPI_REQUEST_NULL;
        for (int i = 0; i < outs; i++) {
            int nth = nth_of(to, i);
            sent[i] = count_of(rank, to[i], nth, round);
            for (int at = 0; at < sent[i]; at++) out[places[i] + at] = value_of(rank, to[i], nth, at);
        }
        for (int i = 0; i < ins; i++) taken[i] = count_of(from[i], rank, nth_of(from, i), round);
        for (int i = 0; i < ins; i++) memset(in + places[i], 0xff, taken[i] * sizeof(int));
        if (round % 2) (is_graph ? MPI_Neighbor_alltoallv : MPI_Alltoallv)(out, sent, places, MPI_INT, in, taken, places, MPI_INT, comm);
        else (is_graph ? MPI_Ineighbor_alltoallv : MPI_Ialltoallv)(out, sent, places, MPI_INT, in, taken, places, MPI_INT, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < ins; i++)
            for (int at = 0, nth = nth_of(from, i); at < taken[i]; at++)
                CHECK(in[places[i] + at] == value_of(from[i], rank, nth, at), "round %d, block %d, at %d", round, i, at);
    }
}

/* Rank 0 has the most edges. Some are parallel, and some are loops. */
static int edges_between(int from, int to, int outsider) {
    return from == outsider || to == outsider ? 0 : from == 0 ? 3 : (from + 2 * to) % 3;
}

/* A rank without edges holds up nobody, however late it comes. */
static void along_graph(int outsider, const int *weights) {
    int to[MOST], from[MOST], outs = 0, ins = 0;
    MPI_Comm graph;
    for (int nth = 0; nth < 3; nth++) {
        for (int other = 0; other < size; other++) {
            if (nth < edges_between(rank, other, outsider)) to[outs++] = other;
            if (nth < edges_between(other, rank, outsider)) from[ins++] = other;
        }
    }
    MPI_Dist_graph_create_adjacent(WORLD, ins, from, weights, outs, to, weights, MPI_INFO_NULL, 0, &graph);
    if (rank == outsider) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    exchange(graph, 1, outs, to, ins, from);
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, outsider, 0, WORLD);
    MPI_Comm_free(&graph);
}

int main(void) {
    int everyone[MOST];
    start();
    for (int i = 0; i < MOST; i++) everyone[i] = i;
    along_graph(MPI_PROC_NULL, everyone);
    along_graph(size - 1, everyone);
    exchange(WORLD, 0, size, everyone, size, everyone);
    return finish();
}
