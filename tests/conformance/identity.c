/* Succeeds only as one of two ranks of one job, on Weft's library. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(void) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int size, length;
    MPI_Init(NULL, NULL);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_library_version(library, &length);
    MPI_Finalize();
    printf("%d ranks on %s\n", size, library);
    return size != 2 || !strstr(library, "Weft");
}
