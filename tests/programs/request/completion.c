/* ranks: 1. The wait, test and get-status calls treat null, pending, complete, cancelled and failed requests rightly. */
#include "check.h"

static int got[4];
static MPI_Request requests[4];
static MPI_Status statuses[4];

static void post(int count) {
    for (int i = 0; i < 4; i++) got[i] = -1;
    for (int i = 0; i < count; i++) MPI_Irecv(&got[i], 1, MPI_INT, 0, i, WORLD, &requests[i]);
}

static void deliver(int tag, int count) { MPI_Send((int[]){tag, tag}, count, MPI_INT, 0, tag, WORLD); }

static void some_at_a_time(void) {
    int flag, index, count, indices[4];
    post(3);
    MPI_Testany(4, requests, &index, &flag, statuses);
    CHECK(!flag && index == MPI_UNDEFINED);
    deliver(2, 1);
    MPI_Request_get_status_some(4, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 2 && requests[2] != MPI_REQUEST_NULL);
    MPI_Testall(4, requests, &flag, statuses);
    CHECK(!flag && requests[2] != MPI_REQUEST_NULL);
    statuses[0].MPI_ERROR = 77;
    MPI_Waitany(4, requests, &index, statuses);
    CHECK(index == 2 && statuses[0].MPI_TAG == 2 && statuses[0].MPI_ERROR == 77 && requests[2] == MPI_REQUEST_NULL);
    MPI_Cancel(&requests[0]);
    deliver(1, 1);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    MPI_Test_cancelled(&statuses[0], &flag);
    CHECK(count == 2 && flag && got[0] == -1 && got[1] == 1);
    MPI_Testsome(4, requests, &count, indices, statuses);
    CHECK(count == MPI_UNDEFINED);
    MPI_Wait(&requests[0], statuses);
    CHECK(statuses[0].MPI_SOURCE == MPI_ANY_SOURCE && statuses[0].MPI_ERROR == MPI_SUCCESS);
}

static void truncation(void) {
    post(3);
    deliver(0, 1), deliver(1, 1), deliver(2, 2);
    CHECK_CLASS(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[2].MPI_ERROR == MPI_ERR_TRUNCATE);
    CHECK(got[2] == 2 && got[3] == -1, "the receive wrote past its buffer");
}

static void stale_handles(void) {
    post(1);
    MPI_Request stale = requests[0];
    deliver(0, 1);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    post(1);
    CHECK_CLASS(MPI_Wait(&stale, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Start(&requests[0]), MPI_ERR_REQUEST);
    MPI_Request_free(&requests[0]);
    deliver(0, 1);
}

int main(void) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < 4; i++) requests[i] = MPI_REQUEST_NULL;
    some_at_a_time();
    truncation();
    stale_handles();
    return finish();
}
