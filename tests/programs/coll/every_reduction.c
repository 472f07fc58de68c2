/* ranks: 1 2 3 5 8. Every reduction, in every form, agrees with a model: for a predefined operation, and for one that
 * does not commute, on a plain datatype and on one with gaps. */
#include "collectives.h"

/* An element is two unsigned ints, `gap` apart. For MPI_SUM it is one. */
static struct {
    MPI_Datatype type;
    MPI_Op op;
    int width, gap;
} kinds[3], *kind;

/* Composes the maps x -> a x + b. */
static void compose(const unsigned *left, unsigned *right, int gap) {
    right[gap] = left[gap] * right[0] + right[gap];
    right[0] *= left[0];
}

static void compose_all(void *left, void *right, int *count, MPI_Datatype *type) {
    CHECK(*type == kind->type, "the operation was given another datatype");
    for (int i = 0; i < *count; i++)
        compose((unsigned *)left + i * kind->width, (unsigned *)right + i * kind->width, kind->gap);
}

static void set_input(unsigned *element, int from, int index) {
    element[0] = 2 * (from + index + trial) + 3;
    if (kind->gap) element[kind->gap] = 5 * from + index % 11;
}

static unsigned *elements(int count) { return calloc(count * kind->width + 1, sizeof(unsigned)); }

static unsigned *inputs(int count) {
    unsigned *all = elements(count);
    for (int i = 0; i < count; i++) set_input(all + i * kind->width, me, i);
    return all;
}

/* Compares `count` results with the reduction over the first `ranks` of the elements from `first` on. */
static void verify(const char *call, const unsigned *got, int first, int count, int ranks) {
    int bad = 0;
    for (int i = 0; i < count && ranks > 0; i++) {
        unsigned total[3] = {0}, next[3] = {0};
        set_input(total, ranks - 1, first + i);
        for (int from = ranks - 2; from >= 0; from--) {
            set_input(next, from, first + i);
            if (kind->gap) compose(next, total, kind->gap);
            else total[0] += next[0];
        }
        bad += memcmp(total, got + i * kind->width, kind->width * sizeof(unsigned)) != 0;
    }
    CHECK(!bad, "%s of %d, trial %d: %d are wrong", call, count, trial, bad);
}

/* Defines `send` and `result` for a call that reduces `count` elements. */
#define BUFFERS(count, here_in_place)                                        \
    unsigned *input = inputs(count), *output = elements(count);              \
    unsigned *result = (here_in_place) ? input : output;                     \
    const void *send = (here_in_place) ? MPI_IN_PLACE : input

static void reduce(int count) {
    BUFFERS(count, in_place && is_root);
    IN_FORM(Reduce, Ireduce, send, AT_ROOT(result), count, kind->type, kind->op, root, comm);
    if (is_root) verify("reduce", result, 0, count, peers);
    free(input), free(output);
}

static void allreduce(int count) {
    BUFFERS(count, in_place);
    IN_FORM(Allreduce, Iallreduce, send, result, count, kind->type, kind->op, comm);
    verify("allreduce", result, 0, count, peers);
    free(input), free(output);
}

static void scan(int count, int inclusive) {
    BUFFERS(count, in_place);
    if (inclusive) IN_FORM(Scan, Iscan, send, result, count, kind->type, kind->op, comm);
    else IN_FORM(Exscan, Iexscan, send, result, count, kind->type, kind->op, comm);
    verify(inclusive ? "scan" : "exscan", result, 0, count, me + inclusive);
    free(input), free(output);
}

/* The two groups of an intercommunicator must give the same total. */
static void reduce_scatter(int count, int varying) {
    int counts[MAX_RANKS], first = 0, share = inter ? count / (members * peers) * peers : count / members;
    for (int i = 0; i < members; i++) counts[i] = share;
    if (varying) counts[trial % members] = 0, counts[(trial + 1) % members] += share;
    if (varying && members == 1) counts[0] = share;
    for (int i = 0; i < me; i++) first += counts[i];
    BUFFERS(share * members, in_place);
    if (varying) IN_FORM(Reduce_scatter, Ireduce_scatter, send, result, counts, kind->type, kind->op, comm);
    else IN_FORM(Reduce_scatter_block, Ireduce_scatter_block, send, result, share, kind->type, kind->op, comm);
    verify("reduce_scatter", result, first, counts[me], peers);
    free(input), free(output);
}

static void reduce_data(int count) {
    kind = &kinds[(trial + trial / 6) % 3];
    reduce(count);
    allreduce(count);
    for (int variant = 0; variant < 2; variant++) {
        reduce_scatter(count < 30 ? count * members * peers : count, variant);
        if (!inter) scan(count, variant);
    }
}

int main(void) {
    start();
    kinds[0].type = MPI_UNSIGNED, kinds[0].op = MPI_SUM, kinds[0].width = 1;
    for (int gap = 1; gap <= 2; gap++) {
        kinds[gap].width = gap + 1, kinds[gap].gap = gap;
        MPI_Type_vector(2, 1, gap, MPI_UNSIGNED, &kinds[gap].type);
        MPI_Type_commit(&kinds[gap].type);
        MPI_Op_create(compose_all, 0, &kinds[gap].op);
    }
    run_trials(reduce_data);
    for (int gap = 1; gap <= 2; gap++) MPI_Type_free(&kinds[gap].type), MPI_Op_free(&kinds[gap].op);
    return finish();
}
