/* ranks: 2. A tool can replace a function and reach it by its PMPI_ name, and sees none of Weft's own calls. */
#include "check.h"

static int barriers;

int MPI_Barrier(MPI_Comm comm) {
    barriers++;
    return PMPI_Barrier(comm);
}

int main(void) {
    MPI_Comm copy;
    start();
    MPI_Comm_dup(WORLD, &copy);
    MPI_Barrier(MPI_Comm_f2c(MPI_Comm_c2f(copy)));
    MPI_Barrier(MPI_Comm_fromint(MPI_Comm_toint(copy)));
    MPI_Comm_free(&copy);
    return finish() || barriers != 2;
}
