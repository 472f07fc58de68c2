/* ranks: 2. btl: tcp. Long messages arrive whole whether their receives come early, late, short or with gaps. */
#include "../check.h"

enum { INTS = 300000, ROUNDS = 60 };
static int out[INTS], in[2 * INTS];

int main(void) {
    start();
    MPI_Datatype gaps;
    MPI_Type_vector(INTS, 1, 2, MPI_INT, &gaps);
    MPI_Type_commit(&gaps);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int round = 0; round < ROUNDS; round++) {
        /* A fresh sender gambles, and after a loss it leaves a few out. */
        int way = round % 10 ? 0 : round / 10 % 5, taken = way == 3 ? INTS / 2 : way == 4 ? 0 : INTS;
        MPI_Request request;
        if (rank == 0) {
            for (int i = 0; i < INTS; i++) out[i] = i + round;
            MPI_Barrier(MPI_COMM_WORLD);
            MPI_Isend(out, INTS, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
            MPI_Send(&round, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            continue;
        }
        int behind;
        if (way == 2) MPI_Irecv(in, 1, gaps, 0, 0, MPI_COMM_WORLD, &request);
        else if (way != 1) MPI_Irecv(in, taken, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Recv(&behind, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (way == 1) MPI_Irecv(in, INTS, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        CHECK((MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS) == (taken == INTS) && behind == round);
        for (int i = 0; i < taken; i++) CHECK(in[way == 2 ? 2 * i : i] == i + round);
    }
    MPI_Type_free(&gaps);
    return finish();
}
