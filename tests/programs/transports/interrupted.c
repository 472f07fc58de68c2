/* Rank 1 runs its argument as a command in the middle of a stream from rank 0, and then receives the rest. */
#include "check.h"

int main(int argc, char **argv) {
    enum { MESSAGES = 200 };
    static char bytes[100000];
    start();
    for (int at = 0; at < MESSAGES; at++) {
        if (rank == 0) {
            bytes[sizeof bytes - 1] = (char)at;
            MPI_Send(bytes, sizeof bytes, MPI_CHAR, 1, 0, WORLD);
        } else {
            if (at == 10) CHECK(argc == 2 && system(argv[1]) == 0);
            MPI_Recv(bytes, sizeof bytes, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(bytes[sizeof bytes - 1] == (char)at);
        }
    }
    return finish();
}
