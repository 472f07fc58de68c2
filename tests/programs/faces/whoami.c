/* Prints which library it runs on, and with how many ranks. It can be built as a program or as a library. */
#include "check.h"

int whoami(void) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, ranks = 1;
    start();
    MPI_Get_library_version(version, &length);
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, WORLD);
    if (rank == 0) printf("%d ranks on %s\n", ranks, version);
    return finish();
}

#ifdef MISSING
int MPI_Not_in_any_standard(void);
int call_missing(void) { return MPI_Not_in_any_standard(); }
#endif

#ifndef LIBRARY
int main(void) { return whoami(); }
#endif
