/* ranks: 2. btl: tcp. Each misuse of a window gets its error class, and changes neither memory nor epoch. */
#include "flavours.h"

enum { CELLS = 4 };

static int peer, values[2 * CELLS] = {1, 2, 3, 4, 5, 6, 7, 8};

static int put(Window w, int to, int cell, int count) {
    return MPI_Put(values, count, MPI_INT, to, w.start[peer] + cell * sizeof(int), count, MPI_INT, w.win);
}

static void epochs(Window w) {
    MPI_Win win = w.win;
    MPI_Group other = group_of(1, &peer);
    CHECK_CLASS(put(w, peer, 0, 1), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_unlock(peer, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_flush(peer, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_lock(-5, peer, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Win_fence(1 << 29, win), MPI_ERR_ASSERT);

    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    CHECK_CLASS(put(w, peer, 0, 1), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_flush(peer, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_unlock(peer, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_start(other, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_unlock(rank, win), MPI_SUCCESS);

    MPI_Win_post(other, 0, win);
    MPI_Win_start(other, 0, win);
    CHECK_CLASS(put(w, rank, 0, 1), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_post(other, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_complete(win), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_wait(win), MPI_SUCCESS);

    MPI_Win_fence(0, win);
    put(w, peer, 0, 0);
    CHECK_CLASS(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK_CLASS(put(w, peer, 0, 1), MPI_ERR_RMA_SYNC);
    MPI_Group_free(&other);
}

/* Only the target of a dynamic window knows its range, so there the flush reports. */
static int flushed(Window w, int code) { return code != MPI_SUCCESS ? code : MPI_Win_flush(peer, w.win); }

static void arguments(Window w) {
    MPI_Win win = w.win;
    MPI_Aint at = w.start[peer];
    MPI_Datatype backwards;
    int results[2 * CELLS];
    MPI_Type_vector(2, 1, -1, MPI_INT, &backwards);
    MPI_Win_lock_all(0, win);
    CHECK_CLASS(MPI_Put(values, 2, MPI_INT, peer, at, 1, backwards, win), MPI_ERR_TYPE);
    MPI_Type_commit(&backwards);
    CHECK_CLASS(flushed(w, MPI_Put(values, 2, MPI_INT, peer, at, 1, backwards, win)), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(flushed(w, put(w, peer, CELLS, 1)), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(flushed(w, put(w, peer, 1, CELLS)), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(flushed(w, MPI_Get(results, 5, MPI_INT, peer, at, 5, MPI_INT, win)), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(flushed(w, MPI_Fetch_and_op(values, results, MPI_INT, peer, at + 13, MPI_SUM, win)), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(put(w, size, 0, 1), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Put(values, 1, MPI_INT, peer, -4, 1, MPI_INT, win), MPI_ERR_DISP);
    CHECK_CLASS(MPI_Put(values, 2, MPI_INT, peer, at, 1, MPI_INT, win), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Get(results, 1, MPI_INT, peer, at, 2, MPI_INT, win), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Accumulate(values, 1, MPI_INT, peer, at, 1, MPI_FLOAT, MPI_SUM, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Accumulate(values, 1, MPI_FLOAT, peer, at, 1, MPI_FLOAT, MPI_BXOR, win), MPI_ERR_OP);
    CHECK_CLASS(MPI_Accumulate(values, 1, MPI_INT, peer, at, 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP);
    CHECK_CLASS(MPI_Compare_and_swap(values, values, results, MPI_FLOAT, peer, at, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Fetch_and_op(values, results, backwards, peer, at, MPI_SUM, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Win_attach(win, w.memory, 4), w.flavour == DYNAMIC ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR);
    CHECK_CLASS(MPI_Win_detach(win, values), w.flavour == DYNAMIC ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR);
    CHECK_CLASS(MPI_Win_unlock_all(win), MPI_SUCCESS);
    MPI_Type_free(&backwards);
}

static void test(Window w) {
    MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
    epochs(w);
    arguments(w);
    MPI_Barrier(WORLD);
    for (int i = 0; i < CELLS; i++) CHECK(((int *)w.memory)[i] == 0, "%s: cell %d was written", w.name, i);
}

int main(void) {
    MPI_Win win;
    void *base;
    start();
    peer = !rank;
    on_each_flavour(test, CELLS * sizeof(int));

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Win_create(values, -1, 1, MPI_INFO_NULL, WORLD, &win), MPI_ERR_SIZE);
    CHECK_CLASS(MPI_Win_create(values, 4, 0, MPI_INFO_NULL, WORLD, &win), MPI_ERR_DISP);
    CHECK_CLASS(MPI_Win_create(NULL, 4, 1, MPI_INFO_NULL, WORLD, &win), MPI_ERR_BASE);
    /* One rank's lack of memory fails the call on all. */
    MPI_Aint bytes = rank ? (MPI_Aint)1 << 60 : 8;
    CHECK_CLASS(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &base, &win), MPI_ERR_NO_MEM);
    CHECK_CLASS(MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, WORLD, &base, &win), MPI_ERR_NO_MEM);
    return finish();
}
