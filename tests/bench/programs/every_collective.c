/* Every blocking collective, at a small and a large odd size, on any number of ranks. */
#define EVERY
#include "collectives.c"

/* Whether a case's name ends in this letter, as those of the v and w forms do. */
static int is_form(char letter) { return case_name[strlen(case_name) - 1] == letter; }

/* A buffer's blocks, one for each peer. */
typedef struct {
    char *data;
    int count, *sizes, *starts;
    MPI_Datatype *types;
} Blocks;

/* In the v and w forms, blocks have three sizes in turn. */
static int size_of_block(size_t bytes, int turn) {
    return is_form('v') || is_form('w') ? bytes - turn % 3 * (bytes / 4) : bytes;
}

static Blocks blocks(int count, size_t bytes, int first_turn) {
    Blocks made = {blank(count * bytes), count, blank(count * sizeof(int)), blank(count * sizeof(int)),
                   blank(count * sizeof(MPI_Datatype))};
    for (int i = 0; i < count; i++) {
        made.sizes[i] = size_of_block(bytes, first_turn + i);
        made.starts[i] = i * bytes;
        made.types[i] = (first_turn + i) % 2 ? MPI_CHAR : MPI_BYTE;
    }
    return made;
}

/* Block i has the pattern `seed + i * step`. */
static Blocks fill_blocks(Blocks out, int seed, int step) {
    for (int i = 0; i < out.count; i++) fill(out.data + out.starts[i], out.sizes[i], seed + i * step);
    return out;
}

static void expect_blocks(Blocks in, int seed, int step) {
    for (int i = 0; i < in.count; i++) expect_filled(in.data + in.starts[i], in.sizes[i], seed + i * step);
}

#define FROM_EACH_ROOT TIMED(ranks) for (int root = 0; root < ranks; root++)

static void gather(size_t bytes) {
    Blocks in = blocks(ranks, bytes, 0);
    char *own = filled(bytes, rank);
    if (is_form('v')) {
        FROM_EACH_ROOT MPI_Gatherv(own, in.sizes[rank], MPI_BYTE, in.data, in.sizes, in.starts, MPI_BYTE, root, WORLD);
    } else {
        FROM_EACH_ROOT MPI_Gather(own, bytes, MPI_BYTE, in.data, bytes, MPI_BYTE, root, WORLD);
    }
    expect_blocks(in, 0, 1);
}

static void scatter(size_t bytes) {
    Blocks out = fill_blocks(blocks(ranks, bytes, 0), 0, 1);
    /* What a root gives itself must not hide what came from the others. */
    char *in[2] = {blank(bytes), blank(bytes)};
    int size = out.sizes[rank];
    if (is_form('v')) {
        FROM_EACH_ROOT
        MPI_Scatterv(out.data, out.sizes, out.starts, MPI_BYTE, in[root == rank], size, MPI_BYTE, root, WORLD);
    } else {
        FROM_EACH_ROOT MPI_Scatter(out.data, size, MPI_BYTE, in[root == rank], size, MPI_BYTE, root, WORLD);
    }
    for (int i = 0; i < 2; i++) expect_filled(in[i], size, rank);
}

static void allgatherv(size_t bytes) {
    Blocks in = blocks(ranks, bytes, 0);
    char *own = filled(bytes, rank);
    TIMED(1) MPI_Allgatherv(own, in.sizes[rank], MPI_BYTE, in.data, in.sizes, in.starts, MPI_BYTE, WORLD);
    expect_blocks(in, 0, 1);
}

static void uneven_alltoall(size_t bytes) {
    Blocks out = fill_blocks(blocks(ranks, bytes, rank), rank * ranks, 1), in = blocks(ranks, bytes, rank);
    if (is_form('v')) {
        TIMED(1)
        MPI_Alltoallv(out.data, out.sizes, out.starts, MPI_BYTE, in.data, in.sizes, in.starts, MPI_BYTE, WORLD);
    } else {
        TIMED(1)
        MPI_Alltoallw(out.data, out.sizes, out.starts, out.types, in.data, in.sizes, in.starts, in.types, WORLD);
    }
    expect_blocks(in, rank, ranks);
}

static void reduce_scatter_in(int even, size_t bytes) {
    int count = bytes / sizeof(double), *counts = blank(ranks * sizeof(int)), first = 0;
    for (int i = 0; i < ranks; i++) counts[i] = even ? count : count - i % 3 * (count / 3);
    for (int i = 0; i < rank; i++) first += counts[i];
    double *own = terms(ranks * count), *sums = blank(bytes);
    if (even) {
        TIMED(1) MPI_Reduce_scatter_block(own, sums, count, MPI_DOUBLE, MPI_SUM, WORLD);
    } else {
        TIMED(1) MPI_Reduce_scatter(own, sums, counts, MPI_DOUBLE, MPI_SUM, WORLD);
    }
    for (int i = 0; i < counts[rank]; i++) expect(sums[i] == sum_of_terms(first + i, ranks));
}

static void reduce_scatter(size_t bytes) { reduce_scatter_in(0, bytes); }
static void reduce_scatter_block(size_t bytes) { reduce_scatter_in(1, bytes); }

static void scan_in(int inclusive, size_t bytes) {
    int count = bytes / sizeof(double), members = rank + inclusive;
    double *own = terms(count), *sums = blank(bytes);
    TIMED(1) (inclusive ? MPI_Scan : MPI_Exscan)(own, sums, count, MPI_DOUBLE, MPI_SUM, WORLD);
    for (int i = 0; members > 0 && i < count; i++) expect(sums[i] == sum_of_terms(i, members));
}

static void scan(size_t bytes) { scan_in(1, bytes); }
static void exscan(size_t bytes) { scan_in(0, bytes); }

/* Each rank sends to the next two, or in a pair to the other. */
static void among_neighbors(int gathers, size_t bytes) {
    int degree = ranks > 2 ? 2 : 1, weights[2] = {1, 1};
    int from[2] = {(rank + ranks - 1) % ranks, (rank + ranks - 2) % ranks};
    int to[2] = {(rank + 1) % ranks, (rank + 2) % ranks};
    MPI_Comm graph;
    MPI_Dist_graph_create_adjacent(WORLD, degree, from, weights, degree, to, weights, MPI_INFO_NULL, 0, &graph);
    Blocks out = fill_blocks(blocks(degree, bytes, 0), 2 * rank, 1), in = blocks(degree, bytes, 0);
    MPI_Aint starts[2] = {0, bytes};
    if (gathers) {
        for (int i = 0; i < degree; i++) in.sizes[i] = size_of_block(bytes, from[i]);
        out.sizes[0] = size_of_block(bytes, rank);
    }
    if (gathers && is_form('v')) {
        TIMED(1)
        MPI_Neighbor_allgatherv(out.data, out.sizes[0], MPI_BYTE, in.data, in.sizes, in.starts, MPI_BYTE, graph);
    } else if (gathers) {
        TIMED(1) MPI_Neighbor_allgather(out.data, bytes, MPI_BYTE, in.data, bytes, MPI_BYTE, graph);
    } else if (is_form('v')) {
        TIMED(1)
        MPI_Neighbor_alltoallv(out.data, out.sizes, out.starts, MPI_BYTE, in.data, in.sizes, in.starts, MPI_BYTE,
                               graph);
    } else if (is_form('w')) {
        TIMED(1)
        MPI_Neighbor_alltoallw(out.data, out.sizes, starts, out.types, in.data, in.sizes, starts, in.types, graph);
    } else {
        TIMED(1) MPI_Neighbor_alltoall(out.data, bytes, MPI_BYTE, in.data, bytes, MPI_BYTE, graph);
    }
    for (int i = 0; i < degree; i++)
        expect_filled(in.data + in.starts[i], in.sizes[i], 2 * from[i] + (gathers ? 0 : i));
    MPI_Comm_free(&graph);
}

static void neighbor_allgather(size_t bytes) { among_neighbors(1, bytes); }
static void neighbor_alltoall(size_t bytes) { among_neighbors(0, bytes); }

/* Odd numbers of bytes, which also hold odd numbers of doubles. */
#define SIZES "27 100011"

const Case cases[] = {
    {"barrier", barrier, ""},
    {"bcast", bcast, SIZES},
    {"gather", gather, SIZES},
    {"gatherv", gather, SIZES},
    {"scatter", scatter, SIZES},
    {"scatterv", scatter, SIZES},
    {"allgather", allgather, SIZES},
    {"allgatherv", allgatherv, SIZES},
    {"alltoall", alltoall, SIZES},
    {"alltoallv", uneven_alltoall, SIZES},
    {"alltoallw", uneven_alltoall, SIZES},
    {"reduce", reduce, SIZES},
    {"allreduce", allreduce, SIZES},
    {"reduce-scatter", reduce_scatter, SIZES},
    {"reduce-scatter-block", reduce_scatter_block, SIZES},
    {"scan", scan, SIZES},
    {"exscan", exscan, SIZES},
    {"neighbor-allgather", neighbor_allgather, SIZES},
    {"neighbor-allgatherv", neighbor_allgather, SIZES},
    {"neighbor-alltoall", neighbor_alltoall, SIZES},
    {"neighbor-alltoallv", neighbor_alltoall, SIZES},
    {"neighbor-alltoallw", neighbor_alltoall, SIZES},
    {0},
};
