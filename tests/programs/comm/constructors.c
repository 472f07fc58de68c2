/* ranks: 4 5. Each constructor gives the right ranks, and a context that no other communicator has. */
#include "check.h"

static MPI_Comm made[16];
static int count;

static MPI_Comm *next(void) { return &made[count++]; }

static void expect(int expected_rank, int expected_size) {
    int own_rank, own_size;
    MPI_Comm_rank(made[count - 1], &own_rank);
    MPI_Comm_size(made[count - 1], &own_size);
    CHECK(own_rank == expected_rank && own_size == expected_size, "number %d: %d of %d", count, own_rank, own_size);
}

/* Rank 0 sends to rank 0 on each, and the messages are received in the other order. */
static void check_contexts(void) {
    MPI_Request sends[COUNT(made)];
    int numbers[COUNT(made)], own_rank, got;
    for (int i = 0; i < count; i++) {
        numbers[i] = i;
        MPI_Comm_rank(made[i], &own_rank);
        MPI_Isend(&numbers[i], 1, MPI_INT, own_rank ? MPI_PROC_NULL : 0, 0, made[i], &sends[i]);
    }
    for (int i = count - 1; i >= 0; i--) {
        MPI_Comm_rank(made[i], &own_rank);
        if (own_rank == 0) MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, made[i], MPI_STATUS_IGNORE);
        CHECK(own_rank != 0 || got == i, "number %d got the message of %d", i, got);
    }
    MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
}

int main(void) {
    MPI_Comm half, inter, none;
    MPI_Group own, other;
    MPI_Request request;
    int result;
    start();
    int odd = rank % 2, evens = (size + 1) / 2, ours = odd ? size / 2 : evens;
    MPI_Comm_idup(WORLD, next(), &request), MPI_Wait(&request, MPI_STATUS_IGNORE), expect(rank, size);
    MPI_Comm_compare(WORLD, made[0], &result);
    CHECK(result == MPI_CONGRUENT);
    MPI_Comm_split(WORLD, 0, -rank, next()), expect(size - 1 - rank, size);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, next()), expect(rank, size);
    MPI_Comm_split(WORLD, MPI_UNDEFINED, 0, &none);
    CHECK(none == MPI_COMM_NULL);

    MPI_Comm_split(WORLD, odd, 0, &half), *next() = half, expect(rank / 2, ours);
    MPI_Comm_group(half, &own);
    MPI_Comm_create(WORLD, own, next()), expect(rank / 2, ours);
    /* Only some ranks make this one, which must not put the later ones out of step. */
    if (odd) MPI_Comm_create_group(WORLD, own, 3, &none), MPI_Comm_free(&none);
    MPI_Comm_create_group(WORLD, own, 3, next()), expect(rank / 2, ours);
    MPI_Comm_dup(WORLD, next()), expect(rank, size);

    MPI_Intercomm_create(half, 0, WORLD, !odd, 1, &inter), *next() = inter, expect(rank / 2, ours);
    MPI_Comm_remote_size(inter, &result);
    CHECK(result == size - ours);
    MPI_Comm_dup(inter, next());
    MPI_Comm_split(inter, 0, -rank, next()), expect(ours - 1 - rank / 2, ours);
    MPI_Comm_create(inter, own, next()), expect(rank / 2, ours);
    MPI_Intercomm_merge(inter, odd, next()), expect(rank / 2 + odd * evens, size);
    MPI_Comm_remote_group(inter, &other);
    MPI_Intercomm_create_from_groups(own, 0, other, 0, "halves", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, next());
    MPI_Comm_compare(inter, made[count - 1], &result);
    CHECK(result == MPI_CONGRUENT);

    check_contexts();
    while (count) MPI_Comm_free(&made[--count]);
    return finish();
}
