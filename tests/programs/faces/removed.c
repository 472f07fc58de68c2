/* The functions that MPI 3.0 removed, and an extension that Weft lacks, which both other families export. */
#include "check.h"

int MPIX_Query_cuda_support(void);
int MPIX_Comm_revoke(MPI_Comm comm);

static int handled;

static void handle(MPI_Comm *comm, int *code, ...) { handled = *comm == WORLD ? *code : -1; }

int main(void) {
    start();
    struct {
        char before;
        double value;
        int after[5];
    } rows[2] = {{.value = 1.5}, {.value = 2.5}};
    MPI_Aint first, places[3] = {0, 0, sizeof rows[0]}, lower, upper, extent;
    MPI_Address(rows, &first);
    MPI_Address(&rows[0].value, &places[1]);
    places[1] -= first;
    int ones[3] = {1, 1, 1};
    MPI_Datatype members[3] = {MPI_LB, MPI_DOUBLE, MPI_UB}, row, strided, listed;
    MPI_Type_struct(3, ones, places, members, &row);
    MPI_Type_lb(row, &lower);
    MPI_Type_ub(row, &upper);
    MPI_Type_extent(row, &extent);
    CHECK(lower == 0 && upper == sizeof rows[0] && extent == sizeof rows[0]);
    MPI_Type_hvector(2, 1, extent, row, &strided);
    MPI_Type_hindexed(1, ones, places, strided, &listed);
    MPI_Type_commit(&listed);
    double values[2];
    MPI_Sendrecv(rows, 1, listed, rank, 0, values, 2, MPI_DOUBLE, rank, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(values[0] == 1.5 && values[1] == 2.5);

    MPI_Errhandler handler, same;
    MPI_Errhandler_create(handle, &handler);
    MPI_Errhandler_set(WORLD, handler);
    MPI_Errhandler_get(WORLD, &same);
    CHECK(same == handler && !MPIX_Query_cuda_support());
    CHECK_CLASS(MPIX_Comm_revoke(WORLD), MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK(handled == MPI_ERR_UNSUPPORTED_OPERATION);
    return finish();
}
