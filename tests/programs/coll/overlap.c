/* ranks: 2 5. Collectives may overlap, run ahead, restart in any order, and outlive their communicator. */
#include "check.h"

enum { MANY = 150 };

static int total(int base) { return base * size + size * (size - 1) / 2; }

static void pending_with_blocking_between(void) {
    MPI_Request requests[2 * MANY];
    MPI_Comm copies[MANY];
    int values[MANY];
    for (int i = 0; i < MANY; i++) {
        values[i] = i + rank;
        MPI_Comm_idup(WORLD, &copies[i], &requests[2 * i]);
        if (i % 2) MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_SUM, WORLD, &requests[2 * i + 1]);
        else MPI_Ibcast(&values[i], 1, MPI_INT, i % size, WORLD, &requests[2 * i + 1]);
        for (int done, tries = 0; rank == 0 && tries < 3; tries++) MPI_Test(&requests[2 * i + 1], &done, MPI_STATUS_IGNORE);
        if (i % 40 == 39) MPI_Barrier(WORLD);
    }
    for (int i = 2 * MANY - 1; i >= 0; i--) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    for (int i = 0; i < MANY; i++) CHECK(values[i] == (i % 2 ? total(i) : i + i % size), "call %d", i);
    /* More busy communicators than there are boards. */
    for (int round = 0; round < 10; round++)
        for (int i = 0; i < MANY; i++) {
            int sum = i + round + rank;
            MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, copies[i]);
            CHECK(sum == total(i + round));
        }
    for (int i = 0; i < MANY; i++) MPI_Comm_free(&copies[i]);
}

static void a_long_queue(void) {
    static MPI_Request requests[5000];
    static int sums[COUNT(requests)];
    for (int i = 0; i < COUNT(requests); i++) MPI_Iallreduce(&rank, &sums[i], 1, MPI_INT, MPI_SUM, WORLD, &requests[i]);
    MPI_Waitall(COUNT(requests), requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COUNT(requests); i++) CHECK(sums[i] == total(0));
}

/* The root fills its ring and its stage, and falls asleep. It then frees a board that is still to be read. */
static void running_ahead_of_a_sleeper(void) {
    static int data[4000];
    for (int life = 0; life < 4; life++) {
        MPI_Comm comm;
        int count = life % 2 ? COUNT(data) : 1;
        MPI_Comm_dup(WORLD, &comm);
        for (int i = 0; i < MANY; i++) {
            if (rank == 1 && (i == 12 || i == MANY - 5)) usleep(15000);
            data[count - 1] = rank == 0 ? i + life : -1;
            MPI_Bcast(data, count, MPI_INT, 0, comm);
            CHECK(data[count - 1] == i + life);
        }
        MPI_Comm_free(&comm);
    }
}

static void persistent_in_any_order(void) {
    MPI_Request requests[2];
    MPI_Datatype pair;
    MPI_Comm comm;
    int in, sum, shared[3];
    MPI_Comm_dup(WORLD, &comm);
    MPI_Type_vector(2, 1, 2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Allreduce_init(&in, &sum, 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &requests[0]);
    MPI_Bcast_init(shared, 1, pair, size - 1, comm, MPI_INFO_NULL, &requests[1]);
    MPI_Type_free(&pair);
    MPI_Comm_free(&comm);
    for (int round = 0; round < 30; round++) {
        in = shared[0] = shared[2] = round + rank;
        MPI_Start(&requests[(rank + round) % 2]);
        MPI_Start(&requests[(rank + round + 1) % 2]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(sum == total(round) && shared[2] == round + size - 1, "round %d", round);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

/* The last rank enters only after it has seen that no other can have left. */
static void a_barrier_holds_everyone(void) {
    for (int round = 0; round < 3; round++) {
        MPI_Request request;
        int done = 0, late = round % size;
        if (rank == late)
            for (int i = 1; i < size; i++) MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, round, WORLD, MPI_STATUS_IGNORE);
        MPI_Ibarrier(WORLD, &request);
        for (int tries = 0; rank != late && tries < 20; tries++) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
        if (rank != late) MPI_Send(NULL, 0, MPI_INT, late, round, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

int main(void) {
    start();
    a_barrier_holds_everyone();
    pending_with_blocking_between();
    a_long_queue();
    running_ahead_of_a_sleeper();
    persistent_in_any_order();
    a_barrier_holds_everyone();
    return finish();
}
