/* ranks: 1 2 3. Every send mode delivers every size, whether or not the receive was posted first. */
#include "check.h"

typedef int Start(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

enum { MOST = 300000 };
static int out[MOST], in[MOST + 1];

static void fill(int count, int seed) {
    for (int i = 0; i < count; i++) out[i] = i * 7 + seed + rank, in[i] = -1;
    in[count] = -1;
}

static void verify(int count, int seed, int source, MPI_Status *status) {
    int received;
    MPI_Get_count(status, MPI_INT, &received);
    CHECK(received == count && status->MPI_SOURCE == source && status->MPI_TAG == seed, "%d of %d", received, count);
    for (int i = 0; i < count; i++) CHECK(in[i] == i * 7 + seed + source, "element %d of %d", i, count);
    CHECK(in[count] == -1);
}

int main(void) {
    Start *nonblocking[] = {MPI_Isend, MPI_Issend, MPI_Ibsend};
    Start *persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init};
    int counts[] = {0, 1, 13, 1000, 20000, MOST}, detached;
    MPI_Request requests[2];
    MPI_Status status, statuses[2];
    void *buffer;
    start();
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int c = 0; c < COUNT(counts); c++) {
        int count = counts[c];
        for (int mode = 0; mode < 3; mode++) {
            fill(count, mode);
            nonblocking[mode](out, count, MPI_INT, next, mode, WORLD, &requests[0]);
            MPI_Recv(in, MOST, MPI_INT, MPI_ANY_SOURCE, mode, WORLD, &status);
            MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
            verify(count, mode, previous, &status);

            MPI_Recv_init(in, count, MPI_INT, previous, MPI_ANY_TAG, WORLD, &requests[0]);
            persistent[mode](out, count, MPI_INT, next, 5, WORLD, &requests[1]);
            for (int round = 0; round < 2; round++) {
                fill(count, 5);
                MPI_Startall(2, requests);
                MPI_Waitall(2, requests, statuses);
                verify(count, 5, previous, &statuses[0]);
            }
            MPI_Request_free(&requests[0]);
            MPI_Request_free(&requests[1]);
        }
        fill(count, 6);
        MPI_Sendrecv(out, count, MPI_INT, next, 6, in, count, MPI_INT, previous, 6, WORLD, &status);
        verify(count, 6, previous, &status);
        fill(count, 7);
        MPI_Isendrecv(out, count, MPI_INT, next, 7, in, count, MPI_INT, previous, 7, WORLD, &requests[0]);
        MPI_Wait(&requests[0], &status);
        verify(count, 7, previous, &status);
        fill(count, 8);
        memcpy(in, out, count * sizeof(int));
        MPI_Sendrecv_replace(in, count, MPI_INT, next, 8, previous, 8, WORLD, &status);
        verify(count, 8, previous, &status);
    }
    MPI_Buffer_detach(&buffer, &detached);
    CHECK(buffer == MPI_BUFFER_AUTOMATIC);

    MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
    return finish();
}
