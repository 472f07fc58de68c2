/* ranks: 2. btl: tcp. A synchronous send completes although its receiver leaves MPI straight after the receive. */
#include "check.h"
#include <fcntl.h>

/* The receiver stays outside MPI until the sender has made this file. */
static void meet_outside(const char *file) {
    if (rank == 0) close(creat(file, 0600));
    while (access(file, F_OK)) usleep(1000);
}

int main(void) {
    int value = 0;
    MPI_Message message;
    start();
    /* The receiver has never sent to this peer. */
    if (rank == 0) MPI_Ssend(&(int){5}, 1, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE), MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    meet_outside("first");
    CHECK(value == 5 * rank);

    if (rank == 0) MPI_Ssend(&(int){6}, 1, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE), MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    meet_outside("second");
    CHECK(value == 6 * rank);
    return finish();
}
