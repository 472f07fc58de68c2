/* Two separately started jobs meet: "serve NAME" publishes a port and prints it, and "use NAME" or "call PORT" connects. */
#include "check.h"

int main(int argc, char **argv) {
    if (argc != 3) return EXIT_FAILURE;
    start();
    int serves = !strcmp(argv[1], "serve"), one = 1, total = 0, remote = 0;
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm other, all;
    if (rank == 0 && serves) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name(argv[2], MPI_INFO_NULL, port);
        puts(port);
        fflush(stdout);
    } else if (rank == 0 && !strcmp(argv[1], "use")) {
        MPI_Lookup_name(argv[2], MPI_INFO_NULL, port);
    } else {
        snprintf(port, sizeof port, "%s", argv[2]);
    }
    (serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, WORLD, &other);
    if (getenv("DESERT")) _exit(3);
    if (getenv("WAIT")) MPI_Recv(&one, 1, MPI_INT, MPI_ANY_SOURCE, 0, other, MPI_STATUS_IGNORE);
    MPI_Comm_remote_size(other, &remote);
    MPI_Intercomm_merge(other, !serves, &all);
    MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, all);
    CHECK(total == size + remote);
    if (rank == 0) printf("%d together\n", total);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&other);
    return finish();
}
