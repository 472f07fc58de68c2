/* ranks: 1. A parent does not keep the shared memory of children that it has disconnected from. */
#include "check.h"

enum { CHILDREN = 30 };

static int mapped_segments(void) {
    char line[512];
    int found = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) found += strstr(line, "weft-shm") != NULL;
    fclose(maps);
    return found;
}

int main(int argc, char **argv) {
    MPI_Comm parent, child;
    start();
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        MPI_Recv(&argc, 1, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE);
        MPI_Comm_disconnect(&parent);
        return finish();
    }
    for (int i = 0; i < CHILDREN; i++) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &child, MPI_ERRCODES_IGNORE);
        MPI_Send(&i, 1, MPI_INT, 0, 0, child);
        MPI_Comm_disconnect(&child);
    }
    CHECK(mapped_segments() < CHILDREN / 2, "%d are mapped", mapped_segments());
    return finish();
}
