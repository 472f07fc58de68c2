/* Runs out of what its argument names. */
#include "check.h"
#include <fcntl.h>
#include <sys/resource.h>

int main(int argc, char **argv) {
    void *memory;
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (argc > 1 && !strcmp(argv[1], "descriptors")) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
        while (open("/dev/null", O_RDONLY) >= 0) continue;
        MPI_Sendrecv_replace(&memory, 1, MPI_BYTE, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Win window;
        setrlimit(RLIMIT_AS, &(struct rlimit){1ul << 30, 1ul << 30});
        CHECK_CLASS(MPI_Alloc_mem(1l << 40, MPI_INFO_NULL, &memory), MPI_ERR_NO_MEM);
        CHECK_CLASS(MPI_Win_allocate(rank == 1 ? 1l << 40 : 8, 1, MPI_INFO_NULL, WORLD, &memory, &window), MPI_ERR_NO_MEM);
    }
    return finish();
}
