/* ranks: 1 2. A job that only starts and ends makes no thread, and the first receive survives the lack of one. */
#include "check.h"
#include <errno.h>
#include <pthread.h>

static int attempts;

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    attempts++;
    return EAGAIN;
}

int main(void) {
    MPI_Request request;
    start();
    if (rank == 1) {
        MPI_Irecv(NULL, 0, MPI_INT, 0, 0, WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    CHECK(attempts == rank, "%d threads were asked for", attempts);
    return wrong;
}
