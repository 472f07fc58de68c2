/* The last rank fails in the way that the argument names, while the others wait for it. With "hang", all just stay. */
#include "check.h"
#include <signal.h>

int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "";
    start();
    MPI_Barrier(WORLD);
    if (!strcmp(way, "hang")) {
        printf("%d\n", (int)getpid());
        fflush(stdout);
        for (;;) pause();
    }
    if (!strcmp(way, "late")) {
        MPI_Finalize();
        if (rank == size - 1) return 7;
        usleep(200000);
        puts("results");
        return 0;
    }
    if (!strcmp(way, "system")) return (rank == 0 && system(argv[2]) != 0) | finish();
    if (rank == size - 1) {
        printf("last words\n");
        if (!strcmp(way, "kill")) raise(SIGKILL);
        if (!strcmp(way, "abort")) MPI_Abort(WORLD, 42);
        _exit(0);
    }
    int never;
    MPI_Recv(&never, 1, MPI_INT, size - 1, 0, WORLD, MPI_STATUS_IGNORE);
    return finish();
}
