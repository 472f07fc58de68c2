/* ranks: 2. A hundred thousand communicators live at once, and a freed handle stays an error. */
#include "check.h"

enum { MANY = 100000 };
static MPI_Comm comms[MANY];

int main(void) {
    start();
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int i = 0; i < MANY; i++) MPI_Comm_dup(i ? comms[random_below(i)] : WORLD, &comms[i]);
    for (int i = 0, got; i < MANY; i += 997) {
        MPI_Sendrecv(&i, 1, MPI_INT, 1 - rank, 0, &got, 1, MPI_INT, 1 - rank, 0, comms[i], MPI_STATUS_IGNORE);
        CHECK(got == i);
    }
    MPI_Comm stale = comms[MANY - 1];
    for (int i = 0; i < MANY; i++) MPI_Comm_free(&comms[i]);
    MPI_Comm_dup(WORLD, &comms[0]);
    CHECK_CLASS(MPI_Comm_rank(stale, &rank), MPI_ERR_COMM);
    return finish();
}
