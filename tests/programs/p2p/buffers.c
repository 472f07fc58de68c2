/* ranks: 2. A buffered send uses the communicator's buffer before the process's, and a flush waits for it. */
#include "check.h"

enum { BYTES = 1 << 20 };
static char data[BYTES], room[BYTES + MPI_BSEND_OVERHEAD], little[MPI_BSEND_OVERHEAD];

int main(void) {
    MPI_Comm comm;
    MPI_Request flush;
    void *address;
    int length, done;
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 0) {
        CHECK_CLASS(MPI_Bsend(data, 1, MPI_CHAR, 1, 0, WORLD), MPI_ERR_BUFFER);
        MPI_Buffer_attach(little, sizeof little);
        CHECK_CLASS(MPI_Buffer_attach(room, sizeof room), MPI_ERR_BUFFER);
        CHECK_CLASS(MPI_Bsend(data, BYTES, MPI_CHAR, 1, 0, comm), MPI_ERR_BUFFER);
        MPI_Comm_attach_buffer(comm, room, sizeof room);
        memset(data, 'a', BYTES);
        CHECK_CLASS(MPI_Bsend(data, BYTES, MPI_CHAR, 1, 0, comm), MPI_SUCCESS);
        memset(data, 'b', BYTES);
        MPI_Comm_iflush_buffer(comm, &flush);
        MPI_Test(&flush, &done, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
        MPI_Wait(&flush, MPI_STATUS_IGNORE);
        CHECK_CLASS(MPI_Bsend(data, BYTES, MPI_CHAR, 1, 0, comm), MPI_SUCCESS);
        MPI_Comm_detach_buffer(comm, &address, &length);
        CHECK(address == room && length == sizeof room);
        MPI_Buffer_detach(&address, &length);
        CHECK(address == little);
        /* What is still buffered at the finalize is delivered. */
        MPI_Buffer_attach(room, sizeof room);
        memset(data, 'c', BYTES);
        MPI_Bsend(data, BYTES, MPI_CHAR, 1, 0, comm);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        for (char letter = 'a'; letter <= 'c'; letter++) {
            MPI_Recv(data, BYTES, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE);
            CHECK(data[0] == letter && data[BYTES - 1] == letter);
        }
    }
    MPI_Comm_free(&comm);
    return finish();
}
