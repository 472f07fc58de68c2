/* Runs out of what its argument names. */
#include "check.h"
#include <fcntl.h>
#include <sys/resource.h>

/* Leaves the heap nothing, and the stack enough. */
static void use_up_memory(void) {
    volatile char stack[1 << 20];
    for (size_t at = 0; at < sizeof stack; at += 512) stack[at] = 0;
    setrlimit(RLIMIT_AS, &(struct rlimit){0, 0});
    for (size_t bytes = 4096; bytes > 0; bytes -= 8)
        for (void *volatile block = &bytes; block; block = malloc(bytes)) continue;
}

int main(int argc, char **argv) {
    void *memory;
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (argc > 1 && !strcmp(argv[1], "descriptors")) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
        while (open("/dev/null", O_RDONLY) >= 0) continue;
        MPI_Sendrecv_replace(&memory, 1, MPI_BYTE, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    } else if (argc > 1 && !strcmp(argv[1], "library")) {
        MPI_Comm copy;
        if (rank == 1) use_up_memory();
        MPI_Comm_dup(WORLD, &copy);
    } else if (argc > 1 && !strcmp(argv[1], "plugin")) {
        /* The pml keeps a message that has no receive. */
        static char message[2000];
        MPI_Sendrecv_replace(&memory, 1, MPI_BYTE, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) use_up_memory();
        for (int i = 0; rank == 0 && i < 1000; i++) MPI_Send(message, sizeof message, MPI_BYTE, 1, 0, WORLD);
        for (int found = 0; rank == 1 && !found;) MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE);
    } else {
        MPI_Win window;
        MPI_Request request;
        setrlimit(RLIMIT_AS, &(struct rlimit){1ul << 30, 1ul << 30});
        CHECK_CLASS(MPI_Alloc_mem(1l << 40, MPI_INFO_NULL, &memory), MPI_ERR_NO_MEM);
        CHECK_CLASS(MPI_Psend_init(&memory, 1 << 30, 0, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request), MPI_ERR_NO_MEM);
        CHECK_CLASS(MPI_Win_allocate(rank == 1 ? 1l << 40 : 8, 1, MPI_INFO_NULL, WORLD, &memory, &window), MPI_ERR_NO_MEM);
    }
    return finish();
}
