/* ranks: 2. A probe describes the next message, and a matched probe hides it from other receives. */
#include "check.h"

int main(void) {
    int values[3] = {10, 11, 12}, got[3] = {0}, count, found;
    MPI_Message message;
    MPI_Request request;
    MPI_Status status;
    start();
    if (rank == 0) {
        MPI_Send(values, 3, MPI_INT, 1, 4, WORLD);
        MPI_Send(&values[2], 1, MPI_INT, 1, 4, WORLD);
        return finish();
    }
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(count == 3 && status.MPI_SOURCE == 0 && status.MPI_TAG == 4);
    MPI_Iprobe(0, 5, WORLD, &found, &status);
    CHECK(!found);
    MPI_Mprobe(0, 4, WORLD, &message, &status);
    MPI_Recv(got, 3, MPI_INT, 0, 4, WORLD, &status);
    CHECK(got[0] == 12, "the receive took the probed message");
    MPI_Imrecv(got, 3, MPI_INT, &message, &request);
    MPI_Wait(&request, &status);
    CHECK(message == MPI_MESSAGE_NULL && !memcmp(got, values, sizeof got));

    MPI_Improbe(MPI_PROC_NULL, 0, WORLD, &found, &message, &status);
    CHECK(found && message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(got, 3, MPI_INT, &message, &status);
    CHECK(message == MPI_MESSAGE_NULL && status.MPI_SOURCE == MPI_PROC_NULL);
    return finish();
}
