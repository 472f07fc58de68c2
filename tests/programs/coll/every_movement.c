/* ranks: 1 2 3 5 8. Every collective that moves data, in every form, agrees with a model.
 * Sizes straddle each protocol, datatypes differ between ranks, and gaps in buffers must stay untouched. */
#include "collectives.h"

/* A buffer of blocks of integers, in which every `step`th int is data. */
typedef struct {
    int *ints, length, step, counts[MAX_RANKS], places[MAX_RANKS], byte_places[MAX_RANKS];
    MPI_Datatype type, types[MAX_RANKS];
} Blocks;

static MPI_Datatype spaced_int;

static int value(int from, int to, int index) { return 1 + from + 37 * to + 1009 * index + 7 * trial; }

/* How many ints `from` gives `to`. It is symmetric, as an exchange in place needs, and sometimes 0. */
static int amount(int count, int varying, int from, int to) {
    return varying ? (from + to + trial) % 3 * count / 2 : count;
}

/* Varying blocks lie in reverse order, with a gap after each. */
static void lay_out(Blocks *blocks, int number, int varying, int spaced) {
    int next = 0;
    blocks->step = spaced ? 2 : 1;
    blocks->type = spaced ? spaced_int : MPI_INT;
    for (int i = 0; i < number; i++) {
        int block = varying ? number - 1 - i : i;
        blocks->places[block] = next;
        blocks->byte_places[block] = next * blocks->step * (int)sizeof(int);
        blocks->types[block] = blocks->type;
        next += blocks->counts[block] + varying;
    }
    blocks->length = next * blocks->step + 1;
    blocks->ints = calloc(blocks->length, sizeof(int));
}

static void fill(Blocks *blocks, int block, int from, int to) {
    for (int i = 0; i < blocks->counts[block]; i++)
        blocks->ints[(blocks->places[block] + i) * blocks->step] = value(from, to, i);
}

static Blocks copy_of(const Blocks *blocks) {
    Blocks copy = *blocks;
    copy.ints = memcpy(malloc(copy.length * sizeof(int)), blocks->ints, copy.length * sizeof(int));
    return copy;
}

static void compare_and_free(const char *call, int count, Blocks *out, Blocks *in, Blocks *wanted) {
    CHECK(!memcmp(in->ints, wanted->ints, in->length * sizeof(int)), "%s of %d, trial %d", call, count, trial);
    free(out->ints), free(in->ints), free(wanted->ints);
}

static int spaced_out(void) { return (trial / 2 + me) % 3 == 0; }
static int spaced_in(void) { return (trial / 3 + me) % 4 == 0; }

static void bcast(int count) {
    Blocks data = {.counts = {count}}, unused = {0};
    lay_out(&data, 1, 0, spaced_in());
    Blocks wanted = copy_of(&data);
    if (is_root) fill(&data, 0, 0, 0);
    if (is_root || is_leaf) fill(&wanted, 0, 0, 0);
    IN_FORM(Bcast, Ibcast, data.ints, count, data.type, root, comm);
    compare_and_free("bcast", count, &unused, &data, &wanted);
}

static void gather(int count, int varying, int to_all) {
    Blocks out = {.counts = {amount(count, varying, me, 0)}}, in = {0};
    int receives = to_all || is_root;
    for (int from = 0; from < peers; from++) in.counts[from] = amount(count, varying, from, 0);
    lay_out(&out, 1, 0, spaced_out());
    lay_out(&in, peers, varying, spaced_in());
    Blocks wanted = copy_of(&in);
    fill(&out, 0, me, 0);
    for (int from = 0; receives && from < peers; from++) fill(&wanted, from, from, 0);
    if (in_place && receives) fill(&in, me, me, 0);
    const void *send = in_place && receives ? MPI_IN_PLACE : out.ints;
    int sent = out.counts[0];
    if (to_all && varying)
        IN_FORM(Allgatherv, Iallgatherv, send, sent, out.type, in.ints, in.counts, in.places, in.type, comm);
    else if (to_all)
        IN_FORM(Allgather, Iallgather, send, sent, out.type, in.ints, count, in.type, comm);
    else if (varying)
        IN_FORM(Gatherv, Igatherv, send, sent, out.type, AT_ROOT(in.ints), AT_ROOT(in.counts), AT_ROOT(in.places),
                is_root ? in.type : MPI_DATATYPE_NULL, root, comm);
    else
        IN_FORM(Gather, Igather, send, sent, out.type, AT_ROOT(in.ints), is_root ? count : -1, in.type, root, comm);
    compare_and_free(to_all ? "allgather" : "gather", count, &out, &in, &wanted);
}

static void scatter(int count, int varying) {
    Blocks out = {0}, in = {.counts = {amount(count, varying, 0, me)}};
    for (int to = 0; to < peers; to++) out.counts[to] = amount(count, varying, 0, to);
    lay_out(&out, peers, varying, spaced_out());
    lay_out(&in, 1, 0, spaced_in());
    Blocks wanted = copy_of(&in);
    for (int to = 0; to < peers; to++) fill(&out, to, 0, to);
    if (is_leaf && !(in_place && is_root)) fill(&wanted, 0, 0, me);
    void *receive = in_place && is_root ? MPI_IN_PLACE : in.ints;
    if (varying)
        IN_FORM(Scatterv, Iscatterv, AT_ROOT(out.ints), AT_ROOT(out.counts), AT_ROOT(out.places), out.type, receive,
                in.counts[0], in.type, root, comm);
    else
        IN_FORM(Scatter, Iscatter, AT_ROOT(out.ints), count, out.type, receive, count, in.type, root, comm);
    compare_and_free("scatter", count, &out, &in, &wanted);
}

static void alltoall(int count, int varying, int typed) {
    Blocks out = {0}, in = {0};
    for (int peer = 0; peer < peers; peer++) out.counts[peer] = in.counts[peer] = amount(count, varying, me, peer);
    lay_out(&out, peers, varying, spaced_out());
    lay_out(&in, peers, varying, spaced_in());
    Blocks wanted = copy_of(&in);
    for (int peer = 0; peer < peers; peer++) {
        fill(in_place ? &in : &out, peer, me, peer);
        fill(&wanted, peer, peer, me);
    }
    const void *send = in_place ? MPI_IN_PLACE : out.ints;
    if (typed)
        IN_FORM(Alltoallw, Ialltoallw, send, out.counts, out.byte_places, out.types, in.ints, in.counts,
                in.byte_places, in.types, comm);
    else if (varying)
        IN_FORM(Alltoallv, Ialltoallv, send, out.counts, out.places, out.type, in.ints, in.counts, in.places,
                in.type, comm);
    else
        IN_FORM(Alltoall, Ialltoall, send, count, out.type, in.ints, count, in.type, comm);
    compare_and_free("alltoall", count, &out, &in, &wanted);
}

static void move_data(int count) {
    IN_FORM(Barrier, Ibarrier, comm);
    bcast(count);
    for (int varying = 0; varying < 2; varying++) {
        gather(count, varying, 0);
        gather(count, varying, 1);
        scatter(count, varying);
        alltoall(count, varying, 0);
    }
    alltoall(count, 1, 1);
}

int main(void) {
    start();
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced_int);
    MPI_Type_commit(&spaced_int);
    run_trials(move_data);
    MPI_Type_free(&spaced_int);
    return finish();
}
