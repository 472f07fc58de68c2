/* ranks: 1. A generalized request runs its callbacks in the standard's order, and they may call MPI. */
#include "check.h"

static char calls[16];

static int query(void *state, MPI_Status *status) {
    strcat(calls, "q");
    status->MPI_TAG = 9;
    return MPI_Status_set_elements(status, MPI_INT, 3);
}

static int release(void *state) { return strcat(calls, "f"), MPI_SUCCESS; }

static int cancel(void *state, int complete) { return strcat(calls, complete ? "C" : "c"), MPI_SUCCESS; }

int main(void) {
    MPI_Request request, copy;
    MPI_Status status;
    int done, count;
    start();
    MPI_Grequest_start(query, release, cancel, NULL, &request);
    MPI_Test(&request, &done, &status);
    MPI_Cancel(&request);
    CHECK(!done);
    MPI_Grequest_complete(request);
    MPI_Request_get_status(request, &done, &status);
    MPI_Wait(&request, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(!strcmp(calls, "cqqf") && count == 3 && status.MPI_TAG == 9, "%s", calls);

    calls[0] = 0;
    MPI_Grequest_start(query, release, cancel, NULL, &request);
    copy = request;
    MPI_Request_free(&request);
    CHECK(!strcmp(calls, ""));
    MPI_Grequest_complete(copy);
    CHECK(!strcmp(calls, "f"), "%s", calls);
    return finish();
}
