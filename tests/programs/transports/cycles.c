/* Opens and closes sessions as often as its argument says. The ranks are out of step, and open different numbers. */
#include "check.h"

static void cycle(int round, int communicates) {
    static int out[40000], in[40000];
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Group_rank(group, &rank);
    MPI_Group_size(group, &size);
    if (communicates) {
        int count = round % 8 ? 1 : COUNT(out), from = (rank + size - 1) % size;
        MPI_Comm_create_from_group(group, "cycle", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        out[count - 1] = round + rank;
        MPI_Sendrecv(out, count, MPI_INT, (rank + 1) % size, 0, in, count, MPI_INT, from, 0, comm, MPI_STATUS_IGNORE);
        CHECK(in[count - 1] == round + from);
        /* The sender may have closed by the time that this is received. */
        if (rank == round % size) MPI_Send(&round, 1, MPI_INT, (rank + 1) % size, 1, comm);
        if (from == round % size) {
            if (round % 4 == 0) usleep(2000);
            MPI_Recv(in, 1, MPI_INT, from, 1, comm, MPI_STATUS_IGNORE);
            CHECK(in[0] == round);
        }
        MPI_Comm_free(&comm);
    }
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

int main(int argc, char **argv) {
    for (int round = 0; argc > 1 && round < atoi(argv[1]); round++) {
        cycle(round, 1);
        if (round % (5 + 2 * rank) == 0) cycle(round, 0);
    }
    return wrong || argc < 2;
}
