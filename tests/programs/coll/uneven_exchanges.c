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

/* Rank 0 has the most edges. Some are parallel, some are loops, and of five ranks the last has none. */
static int edges_between(int from, int to) {
    return from == 4 || to == 4 ? 0 : from == 0 ? 3 : (from + 2 * to) % 3;
}

int main(void) {
    int to[MOST], from[MOST], outs = 0, ins = 0, everyone[MOST];
    MPI_Comm graph;
    start();
    for (int nth = 0; nth < 3; nth++) {
        for (int other = 0; other < size; other++) {
            if (nth < edges_between(rank, other)) to[outs++] = other;
            if (nth < edges_between(other, rank)) from[ins++] = other;
        }
    }
    for (int i = 0; i < MOST; i++) everyone[i] = i;
    MPI_Dist_graph_create_adjacent(WORLD, ins, from, everyone, outs, to, everyone, MPI_INFO_NULL, 0, &graph);
    exchange(graph, 1, outs, to, ins, from);
    exchange(WORLD, 0, size, everyone, size, everyone);
    MPI_Comm_free(&graph);
    return finish();
}
