/* ranks: 2 3. Halves of a job meet through a published port and through a socket; misused ports and names are errors. */
#include "check.h"
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

static void swap_ranks(MPI_Comm other, int expected) {
    int theirs = -1, own;
    MPI_Comm_rank(other, &own);
    if (own == 0) {
        MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &theirs, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        CHECK(theirs == expected);
    }
    MPI_Comm_disconnect(&other);
}

static void join_by_socket(const char *name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    int end = socket(AF_UNIX, SOCK_STREAM, 0);
    if (rank == 0) CHECK(bind(end, (struct sockaddr *)&address, sizeof address) == 0 && listen(end, 1) == 0);
    MPI_Barrier(WORLD);
    if (rank > 1) return;
    if (rank == 0) end = accept(end, NULL, NULL);
    if (rank == 1) CHECK(connect(end, (struct sockaddr *)&address, sizeof address) == 0);
    MPI_Comm other;
    MPI_Comm_join(end, &other);
    char byte = 0;
    CHECK(write(end, "x", 1) == 1 && read(end, &byte, 1) == 1 && byte == 'x', "the socket is left empty");
    swap_ranks(other, 1 - rank);
}

int main(void) {
    start();
    char port[MPI_MAX_PORT_NAME], name[64];
    MPI_Comm half, other;
    MPI_Info hurry;
    snprintf(name, sizeof name, "weft-ports-test-%d", (int)getpid());
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, WORLD);
    MPI_Comm_split(WORLD, rank > 0, 0, &half);
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name(name, MPI_INFO_NULL, port);
    }
    MPI_Barrier(WORLD);
    MPI_Lookup_name(name, MPI_INFO_NULL, port);
    (rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, half, &other);
    swap_ranks(other, rank == 0);
    join_by_socket(name);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Info_create(&hurry);
    MPI_Info_set(hurry, "timeout", "0.05");
    CHECK_CLASS(MPI_Comm_connect(port, hurry, 0, WORLD, &other), MPI_ERR_PORT);
    MPI_Info_free(&hurry);
    if (rank == 0) {
        CHECK_CLASS(MPI_Unpublish_name(name, MPI_INFO_NULL, port), MPI_SUCCESS);
        CHECK_CLASS(MPI_Unpublish_name(name, MPI_INFO_NULL, port), MPI_ERR_SERVICE);
        CHECK_CLASS(MPI_Lookup_name(name, MPI_INFO_NULL, port), MPI_ERR_NAME);
        CHECK_CLASS(MPI_Close_port(port), MPI_SUCCESS);
    }
    CHECK_CLASS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &other), MPI_ERR_PORT);
    CHECK_CLASS(MPI_Comm_connect("no port", MPI_INFO_NULL, 0, WORLD, &other), MPI_ERR_PORT);
    return finish();
}
