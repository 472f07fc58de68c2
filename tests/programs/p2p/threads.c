/* ranks: 2. A thread that is blocked in MPI never stalls the others, and each thread can make communicators. */
#include "check.h"
#include <pthread.h>

enum { THREADS = 4, ROUNDS = 300 };
static MPI_Comm parents[THREADS];

static void *bounce(void *parent) {
    MPI_Comm comm;
    int is_main;
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    MPI_Comm_dup(*(MPI_Comm *)parent, &comm);
    for (int round = 0, got; round < ROUNDS; round++) {
        MPI_Sendrecv(&round, 1, MPI_INT, 1 - rank, 0, &got, 1, MPI_INT, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
        CHECK(got == round);
    }
    MPI_Comm_free(&comm);
    return NULL;
}

static void *block(void *value) {
    MPI_Recv(value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return NULL;
}

int main(void) {
    pthread_t blocked, threads[THREADS];
    int released = 0;
    start_at(MPI_THREAD_MULTIPLE);
    pthread_create(&blocked, NULL, block, &released);
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(WORLD, &parents[i]);
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, bounce, &parents[i]);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    MPI_Ssend(&(int){7}, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    pthread_join(blocked, NULL);
    CHECK(released == 7);
    return finish();
}
