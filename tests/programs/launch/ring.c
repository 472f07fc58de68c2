/* Passes a message round all ranks and sums them. Each prints its place. */
#include "check.h"

int main(void) {
    start();
    int before = -1, sum = -1, *app, found;
    char host[MPI_MAX_PROCESSOR_NAME];
    int from = (rank + size - 1) % size;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &before, 1, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(before == from);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(sum == size * (size - 1) / 2);
    MPI_Get_processor_name(host, &found);
    MPI_Comm_get_attr(WORLD, MPI_APPNUM, &app, &found);
    printf("%d of %d in program %d on %s\n", rank, size, *app, host);
    return finish();
}
