/* ranks: 2. A long blocking send arrives whole and writes nothing astray, whether or not its head meets a receive. */
#include "check.h"

enum { INTS = 200001, ROUNDS = 3 };
typedef enum { WAITING, LATE, WITH_GAPS, SHORTER_THAN_HEAD, TRUNCATED, EMPTY, RECEIVES } Receive;
static int in[2 * INTS + 1];

static void transfer(int *out, Receive receive, MPI_Datatype gaps, int seed) {
    int rooms[RECEIVES] = {INTS, INTS, INTS, 1000, INTS / 2, 0}, room = rooms[receive];
    int stride = receive == WITH_GAPS ? 2 : 1;
    MPI_Request request;
    for (int i = 0; i < COUNT(in); i++) in[i] = -1;
    for (int i = 0; i < INTS; i++) out[i] = i + seed;
    if (rank == 1 && receive == WITH_GAPS) MPI_Irecv(in, 1, gaps, 0, 0, WORLD, &request);
    else if (rank == 1 && receive != LATE) MPI_Irecv(in, room, MPI_INT, 0, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Send(out, INTS, MPI_INT, 1, 0, WORLD);
        MPI_Send(NULL, 0, MPI_INT, 1, 1, WORLD);
        return;
    }
    if (receive == LATE) MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE), MPI_Irecv(in, room, MPI_INT, 0, 0, WORLD, &request);
    CHECK((MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS) == (room == INTS));
    for (int i = 0; i < COUNT(in); i++)
        CHECK(in[i] == (i % stride == 0 && i / stride < room ? i / stride + seed : -1), "receive %d, at %d", receive, i);
    /* A head that the receive did not wait for must not reach the buffer later. */
    in[0] = -1;
    MPI_Recv(NULL, 0, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
    CHECK(in[0] == -1);
}

int main(void) {
    static int own[INTS];
    int *shared;
    MPI_Datatype gaps;
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Alloc_mem(sizeof own, MPI_INFO_NULL, &shared);
    MPI_Type_vector(INTS, 1, 2, MPI_INT, &gaps);
    MPI_Type_commit(&gaps);
    for (int turn = 0; turn < 2 * ROUNDS * RECEIVES; turn++)
        transfer(turn % 2 ? shared : own, turn / 2 % RECEIVES, gaps, turn);
    MPI_Type_free(&gaps);
    MPI_Free_mem(shared);
    return finish();
}
