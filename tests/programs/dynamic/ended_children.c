/* ranks: 1. A child's messages can be read after so many more have ended that the launcher has forgotten it. */
#include "check.h"
#include <signal.h>

/* The words of a child take enough credit that the parent has to give it back. */
enum { CHILDREN = 24, MESSAGES = 8, WORDS = 1000 };

int main(int argc, char **argv) {
    MPI_Comm parent, children[CHILDREN];
    int words[WORDS] = {getpid()}, pids[CHILDREN];
    start();
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        for (int i = 0; i <= MESSAGES; i++) MPI_Send(words, WORDS, MPI_INT, 0, 0, parent);
        MPI_Comm_free(&parent);
        return finish();
    }
    for (int child = 0; child < CHILDREN; child++) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &children[child], MPI_ERRCODES_IGNORE);
        MPI_Recv(words, WORDS, MPI_INT, 0, 0, children[child], MPI_STATUS_IGNORE);
        pids[child] = words[0];
        for (int found; kill(pids[child], 0) == 0; usleep(1000)) MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE);
    }
    for (int child = 0; child < CHILDREN; child++) {
        for (int i = 0; i < MESSAGES; i++) {
            MPI_Recv(words, WORDS, MPI_INT, 0, 0, children[child], MPI_STATUS_IGNORE);
            CHECK(words[0] == pids[child]);
        }
        MPI_Comm_free(&children[child]);
    }
    return finish();
}
