/* ranks: 1 3. Each rank passes its number to the next. With --plugins, rank 0 lists the plugins that it has loaded. */
#include "check.h"

static void list_plugins(void) {
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "mca_")) fputs(line, stdout);
    fclose(maps);
}

int main(int argc, char **argv) {
    start();
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, received = -1;
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &received, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(received == previous, "received %d", received);
    if (rank == 0 && argc > 1 && strcmp(argv[1], "--plugins") == 0) list_plugins();
    return finish();
}
