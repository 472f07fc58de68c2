/* ranks: 1 2 3. btl: tcp ofi. Under each kind of synchronisation, what one epoch puts the next one gets. */
#include "flavours.h"

enum { MOST = 70001 };
typedef enum { FENCE, POST_START, POST_START_UNCHECKED, LOCK, LOCK_ALL, MODES } Mode;

static MPI_Group left_group, right_group;
static int left, right;

static void begin(Mode mode, MPI_Win win) {
    int assertion = mode == POST_START_UNCHECKED ? MPI_MODE_NOCHECK : 0;
    if (mode == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    if (mode == POST_START || mode == POST_START_UNCHECKED) MPI_Win_post(left_group, assertion, win);
    if (mode != FENCE && mode != POST_START) MPI_Barrier(WORLD);
    if (mode == POST_START || mode == POST_START_UNCHECKED) MPI_Win_start(right_group, assertion, win);
    if (mode == LOCK) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win);
    if (mode == LOCK_ALL) MPI_Win_lock_all(0, win);
}

static void end(Mode mode, MPI_Win win) {
    if (mode == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (mode == POST_START || mode == POST_START_UNCHECKED) MPI_Win_complete(win);
    if (mode == POST_START) MPI_Win_wait(win);
    for (int done = mode != POST_START_UNCHECKED; !done;) MPI_Win_test(win, &done);
    if (mode == LOCK) MPI_Win_unlock(right, win);
    if (mode == LOCK_ALL) MPI_Win_unlock_all(win);
    if (mode == LOCK || mode == LOCK_ALL) MPI_Barrier(WORLD);
}

static void round_trip(Window w, Mode mode, int count) {
    static int out[MOST], back[MOST];
    int *cells = w.memory, stamp = mode * 7 + count, differences = 0;
    /* Each access ends at the window's last byte. */
    MPI_Aint at = w.start[right] + (MOST - count) * sizeof(int);
    for (int i = 0; i < count; i++) out[i] = i * size + rank + stamp;

    begin(mode, w.win);
    MPI_Put(out, count, MPI_INT, right, at, count, MPI_INT, w.win);
    MPI_Put(out, count, MPI_INT, MPI_PROC_NULL, at, count, MPI_INT, w.win);
    end(mode, w.win);
    for (int i = 0; i < count; i++) differences += cells[MOST - count + i] != i * size + left + stamp;
    CHECK(!differences, "%s, mode %d: a put of %d", w.name, mode, count);

    begin(mode, w.win);
    MPI_Get(back, count, MPI_INT, right, at, count, MPI_INT, w.win);
    end(mode, w.win);
    CHECK(!memcmp(back, out, count * sizeof(int)), "%s, mode %d: a get of %d", w.name, mode, count);
}

/* A get must see what a third rank put in the epoch before. */
static void relay(Window w) {
    MPI_Win_fence(0, w.win);
    for (int round = 1; round <= 10; round++) {
        int seen = 0;
        MPI_Put(&round, 1, MPI_INT, right, w.start[right], 1, MPI_INT, w.win);
        MPI_Win_fence(0, w.win);
        MPI_Get(&seen, 1, MPI_INT, left, w.start[left], 1, MPI_INT, w.win);
        MPI_Win_fence(0, w.win);
        CHECK(seen == round, "%s: saw %d in round %d", w.name, seen, round);
    }
}

static void requests(Window w) {
    int value = 40 + rank, old = 0, now = 0;
    MPI_Request started[3];
    MPI_Win_lock_all(0, w.win);
    MPI_Rput(&value, 1, MPI_INT, right, w.start[right], 1, MPI_INT, w.win, &started[0]);
    MPI_Wait(&started[0], MPI_STATUS_IGNORE);
    MPI_Win_flush_all(w.win);
    MPI_Raccumulate(&value, 1, MPI_INT, right, w.start[right], 1, MPI_INT, MPI_SUM, w.win, &started[0]);
    MPI_Rget_accumulate(&value, 1, MPI_INT, &old, 1, MPI_INT, right, w.start[right], 1, MPI_INT, MPI_SUM, w.win,
                        &started[1]);
    MPI_Rget(&now, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, w.win, &started[2]);
    MPI_Waitall(3, started, MPI_STATUSES_IGNORE);
    CHECK(old == 2 * value && now == 0, "%s: fetched %d", w.name, old);
    MPI_Win_flush(right, w.win);
    MPI_Rget(&now, 1, MPI_INT, right, w.start[right], 1, MPI_INT, w.win, &started[0]);
    MPI_Wait(&started[0], MPI_STATUS_IGNORE);
    CHECK(now == 3 * value, "%s: got %d", w.name, now);
    MPI_Win_unlock_all(w.win);
}

static void test(Window w) {
    const int counts[] = {0, 1, 1000, MOST};
    for (Mode mode = 0; mode < MODES; mode++)
        for (int i = 0; i < COUNT(counts); i++) round_trip(w, mode, counts[i]);
    relay(w);
    requests(w);
}

int main(void) {
    start();
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    left_group = group_of(1, &left), right_group = group_of(1, &right);
    on_each_flavour(test, MOST * sizeof(int));
    return finish();
}
