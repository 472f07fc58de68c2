/* Sends and receives short messages that never have to wait, for callgrind to count the instructions. */
#include "check.h"
#include <fcntl.h>

enum { MESSAGES = 100 };

/* Callgrind counts only inside this function. */
__attribute__((noinline)) void counted(double *data, MPI_Request *requests) {
    for (int i = 0; i < MESSAGES; i++) {
        if (rank == 0) MPI_Send(&data[i], 1, MPI_DOUBLE, 1, 0, WORLD);
        if (rank == 1) MPI_Irecv(&data[i], 1, MPI_DOUBLE, 0, 0, WORLD, &requests[i]);
    }
    if (rank == 1) MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
}

int main(void) {
    double data[MESSAGES];
    MPI_Request requests[MESSAGES];
    start();
    /* Makes the route and grows the tables. */
    for (int i = 0; rank == 1 && i < MESSAGES; i++) MPI_Irecv(&data[i], 1, MPI_DOUBLE, 0, 0, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; rank == 0 && i < MESSAGES; i++) MPI_Send(&(double){0}, 1, MPI_DOUBLE, 1, 0, WORLD);
    if (rank == 1) MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE), close(creat("ready", 0600));

    for (int i = 0; i < MESSAGES; i++) data[i] = rank == 0 ? i : -1;
    while (access(rank == 0 ? "ready" : "sent", F_OK)) usleep(1000);
    counted(data, requests);
    close(creat("sent", 0600));
    for (int i = 0; i < MESSAGES; i++) CHECK(data[i] == i);
    return finish();
}
