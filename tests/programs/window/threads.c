/* ranks: 2. btl: tcp. Threads share one epoch, each with datatypes and flushes of its own. */
#include "flavours.h"
#include <pthread.h>

enum { THREADS = 3, ROUNDS = 12, ROW = 3000 };

static Window window;

static void *work(void *argument) {
    int column = (intptr_t)argument, peer = !rank, ones[ROW], old[ROW];
    for (int i = 0; i < ROW; i++) ones[i] = 1;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Datatype type;
        MPI_Type_vector(ROW, 1, THREADS, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Aint at = window.start[peer] + column * sizeof(int);
        MPI_Get_accumulate(ones, ROW, MPI_INT, old, ROW, MPI_INT, peer, at, 1, type, MPI_SUM, window.win);
        MPI_Type_free(&type);
        MPI_Win_flush(peer, window.win);
        CHECK(old[0] == round && old[ROW - 1] == round, "%s: %d in round %d", window.name, old[0], round);
    }
    return NULL;
}

static void test(Window w) {
    pthread_t threads[THREADS];
    window = w;
    MPI_Win_lock_all(0, w.win);
    for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    MPI_Win_unlock_all(w.win);
}

int main(void) {
    start_at(MPI_THREAD_MULTIPLE);
    on_each_flavour(test, THREADS * ROW * sizeof(int));
    return finish();
}
