/* ranks: 2 4. Bad arguments and mismatches give their error class, leave nobody waiting, and write nothing astray. */
#include "check.h"

static void bad_arguments(void) {
    int in[8] = {0}, out[8], counts[] = {1, -1, 1, 1};
    double real = 0;
    CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allreduce(in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allreduce(in, out, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
    CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, &real, 1, MPI_DOUBLE, MPI_BAND, WORLD), MPI_ERR_OP);
    CHECK_CLASS(MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, (rank + 1) % size, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Alltoall(in, 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allgatherv(in, 1, MPI_INT, out, counts, in, MPI_INT, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Allgatherv(in, 1, MPI_INT, NULL, (int[]){0, 1, 0, 0}, (int[]){0, 1, 0, 0}, MPI_INT, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Neighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
}

static void mismatches_leave_the_communicator_usable(void) {
    int data[3] = {rank, rank, -1}, sum = 1;
    int code = MPI_Bcast(data, rank == 1 ? 1 : 2, MPI_INT, 0, WORLD);
    if (rank == 1) CHECK(class_of(code) == MPI_ERR_TRUNCATE && data[1] == 1);
    CHECK(MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, rank == 1 ? MPI_MAX : MPI_SUM, WORLD) != MPI_SUCCESS);
    CHECK(MPI_Allgather(data, rank == 1 ? 2 : 1, MPI_INT, (int[4]){0}, 1, MPI_INT, WORLD) != MPI_SUCCESS);
    CHECK(data[2] == -1);
    CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    CHECK(sum == size);
}

/* Ranks may describe the same bytes differently, and pass anything where an argument has no meaning. */
static void allowed_differences(void) {
    MPI_Datatype two;
    int data[2] = {rank, rank}, all[8];
    MPI_Type_contiguous(2, MPI_INT, &two);
    MPI_Type_commit(&two);
    CHECK_CLASS(MPI_Bcast(data, rank ? 1 : 2, rank ? two : MPI_INT, 0, WORLD), MPI_SUCCESS);
    CHECK_CLASS(MPI_Bcast(data, rank ? sizeof data : 2, rank ? MPI_PACKED : MPI_INT, 0, WORLD), MPI_SUCCESS);
    CHECK_CLASS(MPI_Gather(data, 1, two, all, rank ? 77 : 2, rank ? MPI_DOUBLE : MPI_INT, 0, WORLD), MPI_SUCCESS);
    CHECK_CLASS(MPI_Exscan(data, rank ? all : NULL, 2, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    MPI_Type_free(&two);
}

int main(void) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    bad_arguments();
    /* First as messages, and then in shared memory. */
    for (int round = 0; round < 2; round++) {
        mismatches_leave_the_communicator_usable();
        for (int i = 0; i < 3; i++) allowed_differences();
    }
    return finish();
}
