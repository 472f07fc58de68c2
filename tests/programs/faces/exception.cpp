/* ranks: 1. An exception that an error handler throws reaches the caller, and MPI goes on working. */
#include "check.h"

static void throw_code(MPI_Comm *, int *code, ...) { throw *code; }

int main() {
    MPI_Errhandler handler;
    int caught = 0, sum = 0, one = 1;
    start_at(MPI_THREAD_MULTIPLE);
    MPI_Comm_create_errhandler(throw_code, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    try {
        MPI_Send(&one, 1, MPI_INT, size, 0, WORLD);
    } catch (int code) {
        caught += class_of(code) == MPI_ERR_RANK;
    }
    try {
        MPI_Comm_call_errhandler(WORLD, MPI_ERR_OTHER);
    } catch (int code) {
        caught += code == MPI_ERR_OTHER;
    }
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(caught == 2 && sum == size);
    MPI_Errhandler_free(&handler);
    return finish();
}
