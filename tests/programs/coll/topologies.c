/* ranks: 1 2 6. Grids and graphs answer as the standard says, and neighbourhood collectives fill the right blocks. */
#include "check.h"

enum { MOST = 8, FORMS = 7 };

/* Block `slot` must come from block `origins[slot]` of `sources[slot]`. */
static void exchange(MPI_Comm comm, int degree, const int *sources, const int *origins) {
    int out[MOST], in[MOST], ones[MOST], places[MOST];
    MPI_Aint bytes[MOST];
    MPI_Datatype types[MOST];
    /* The first calls use messages, and the later ones shared memory. */
    for (int call = 0, form = 0; call < 3 * FORMS; form = ++call % FORMS) {
        MPI_Request request = MPI_REQUEST_NULL;
        for (int i = 0; i < MOST; i++)
            out[i] = 10 * rank + i, in[i] = -1, ones[i] = 1, places[i] = i, bytes[i] = i * sizeof(int), types[i] = MPI_INT;
        if (form == 0) MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, comm);
        if (form == 1) MPI_Neighbor_allgatherv(out, 1, MPI_INT, in, ones, places, MPI_INT, comm);
        if (form == 2) MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, comm);
        if (form == 3) MPI_Neighbor_alltoallv(out, ones, places, MPI_INT, in, ones, places, MPI_INT, comm);
        if (form == 4) MPI_Neighbor_alltoallw(out, ones, bytes, types, in, ones, bytes, types, comm);
        if (form == 5) MPI_Ineighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, comm, &request);
        if (form == 6) MPI_Neighbor_alltoall_init(out, 1, MPI_INT, in, 1, MPI_INT, comm, MPI_INFO_NULL, &request);
        if (form == 6) MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (form == 6) MPI_Request_free(&request);
        for (int slot = 0; slot < degree; slot++) {
            int wanted = sources[slot] == MPI_PROC_NULL ? -1 : 10 * sources[slot] + (form < 2 ? 0 : origins[slot]);
            CHECK(in[slot] == wanted, "form %d, block %d holds %d", form, slot, in[slot]);
        }
    }
}

static void grid(void) {
    int dims[3] = {0}, periods[] = {size != 6, 1, 1}, coords[3], sources[6], found, kind;
    MPI_Comm cube, copy, column;
    MPI_Dims_create(size, 3, dims);
    MPI_Cart_create(WORLD, 3, dims, periods, 1, &cube);
    MPI_Comm_dup(cube, &copy);
    MPI_Topo_test(copy, &kind);
    CHECK(kind == MPI_CART);
    MPI_Cart_get(copy, 3, dims, periods, coords);
    CHECK(dims[2] == 1 && coords[0] * dims[1] + coords[1] == rank && periods[1]);
    for (int axis = 0; axis < 3; axis++) MPI_Cart_shift(cube, axis, 1, &sources[2 * axis], &sources[2 * axis + 1]);
    if (size == 6) CHECK(sources[0] == (rank < 2 ? MPI_PROC_NULL : rank - 2) && sources[2] == (rank ^ 1));
    exchange(cube, 6, sources, (int[]){1, 0, 3, 2, 5, 4});
    coords[1] -= 3 * dims[1];
    MPI_Cart_rank(cube, coords, &found);
    CHECK(found == rank);
    MPI_Cart_sub(cube, (int[]){1, 0, 0}, &column);
    MPI_Allreduce(&rank, &found, 1, MPI_INT, MPI_MIN, column);
    CHECK(found == rank % dims[1]);
    MPI_Comm_rank(column, &found);
    CHECK(found == coords[0]);
    MPI_Comm_free(&cube), MPI_Comm_free(&copy), MPI_Comm_free(&column);
    MPI_Cart_create(WORLD, 0, NULL, NULL, 0, &cube);
    CHECK((cube == MPI_COMM_NULL) == (rank > 0));
    if (rank == 0) MPI_Comm_free(&cube);
}

/* A ring in which each edge is there twice. */
static void graphs(void) {
    int before = (rank + size - 1) % size, after = (rank + 1) % size, index[MOST], edges[2 * MOST], weights[2 * MOST];
    int sources[2], source_weights[2], destinations[2], in, out, weighted;
    MPI_Comm ring;
    for (int i = 0; i < 2 * size; i++) edges[i] = (i / 2 + 1) % size, weights[i] = i, index[i / 2] = i + 1;
    MPI_Graph_create(WORLD, size, index, edges, 0, &ring);
    MPI_Graphdims_get(ring, &in, &out);
    MPI_Graph_neighbors(ring, before, 2, destinations);
    CHECK(in == size && out == 2 * size && destinations[0] == rank && destinations[1] == rank);
    MPI_Comm_free(&ring);

    int nodes[] = {0, 1, 2, 3, 4, 5}, degrees[] = {2, 2, 2, 2, 2, 2};
    MPI_Dist_graph_create(WORLD, rank ? 0 : size, nodes, degrees, edges, weights, MPI_INFO_NULL, 0, &ring);
    MPI_Dist_graph_neighbors_count(ring, &in, &out, &weighted);
    MPI_Dist_graph_neighbors(ring, 2, sources, source_weights, 2, destinations, weights);
    CHECK(in == 2 && out == 2 && weighted && sources[1] == before && destinations[0] == after);
    CHECK(source_weights[1] == 2 * before + 1 && weights[0] == 2 * rank);
    exchange(ring, 2, sources, (int[]){0, 1});
    MPI_Comm_free(&ring);

    MPI_Dist_graph_create_adjacent(WORLD, 2, sources, MPI_UNWEIGHTED, 2, destinations, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &ring);
    MPI_Dist_graph_neighbors_count(ring, &in, &out, &weighted);
    CHECK(!weighted);
    exchange(ring, 2, sources, (int[]){0, 1});
    MPI_Comm_free(&ring);
}

int main(void) {
    start();
    grid();
    graphs();
    return finish();
}
