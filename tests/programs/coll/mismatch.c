/* Rank 1 calls a collective differently from the others. The arguments are how, and how many right calls come first. */
#include "check.h"

enum { LONG = 100000 };

int main(int argc, char **argv) {
    static int in[LONG], out[LONG];
    int counts[] = {1, 1, 1, 1}, places[] = {0, 2, 4, 6}, none[4] = {0}, many[4] = {LONG};
    MPI_Request request;
    start();
    const char *how = argv[1];
    int odd = rank == 1;
    for (int i = atoi(argv[2]); i > 0; i--) MPI_Barrier(WORLD);
    if (!strcmp(how, "call")) odd ? MPI_Barrier(WORLD) : MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, WORLD);
    if (!strcmp(how, "operation")) MPI_Allreduce(in, out, 1, MPI_INT, odd ? MPI_MAX : MPI_SUM, WORLD);
    if (!strcmp(how, "size")) MPI_Bcast(in, odd ? 3 : 2, MPI_INT, 0, WORLD);
    if (!strcmp(how, "algorithm")) MPI_Alltoall(in, odd ? LONG / 4 : 1, MPI_INT, out, odd ? LONG / 4 : 1, MPI_INT, WORLD);
    if (!strcmp(how, "block")) MPI_Gatherv(in, odd ? 2 : 1, MPI_INT, out, counts, places, MPI_INT, 0, WORLD);
    if (!strcmp(how, "unexpected")) MPI_Alltoallv(in, odd ? many : none, none, MPI_INT, out, none, none, MPI_INT, WORLD);
    if (!strcmp(how, "missing")) MPI_Alltoallv(in, none, none, MPI_INT, out, odd ? many : none, none, MPI_INT, WORLD);
    int lists[2][4] = {{2, 1, 1, 1}, {1, 2, 1, 1}}, *list = lists[odd];
    if (!strcmp(how, "gathered-counts")) MPI_Allgatherv(in, list[rank], MPI_INT, out, list, places, MPI_INT, WORLD);
    if (!strcmp(how, "scattered-counts")) MPI_Reduce_scatter(in, out, list, MPI_INT, MPI_SUM, WORLD);
    if (!strcmp(how, "no-root")) MPI_Bcast(in, 1, MPI_INT, odd ? 0 : 1, WORLD);
    if (!strncmp(how, "two-roots", 9)) MPI_Bcast(in, 1, MPI_INT, odd, WORLD);
    if (!strcmp(how, "two-roots-then-more")) MPI_Barrier(WORLD), MPI_Barrier(WORLD);
    if (!strcmp(how, "edges")) {
        MPI_Comm graph;
        int before = (rank + size - 1) % size, after = (rank + 1) % size, sources[] = {before, before};
        MPI_Dist_graph_create_adjacent(WORLD, 1 + odd, sources, counts, 1, &after, counts, MPI_INFO_NULL, 0, &graph);
        for (int i = atoi(argv[2]); i > 0; i--) MPI_Barrier(graph);
        MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, graph);
    }
    if (!strcmp(how, "form")) odd ? MPI_Barrier(WORLD) : MPI_Ibarrier(WORLD, &request) + MPI_Wait(&request, MPI_STATUS_IGNORE);
    return finish();
}
