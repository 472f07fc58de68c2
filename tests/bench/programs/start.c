/* A job that only starts and ends. It fails unless it has as many ranks as its argument says. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Finalize();
    return argc != 2 || ranks != atoi(argv[1]);
}
