/* ranks: 2. btl: tcp ofi. Lock epochs complete while the target makes no MPI call: it leaves only when they have. */
#include "flavours.h"
#include <sched.h>

enum { BYTES = 600000 };

static void test(Window w) {
    static char out[BYTES], back[BYTES];
    volatile int *released = (int *)((char *)w.memory + BYTES);
    int one = 1, old = -1;
    if (rank == 1) {
        while (!*released) sched_yield();
        return;
    }
    memset(out, 1 + w.flavour, BYTES);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w.win);
    MPI_Put(out, BYTES, MPI_BYTE, 1, w.start[1], BYTES, MPI_BYTE, w.win);
    MPI_Win_flush(1, w.win);
    MPI_Get(back, BYTES, MPI_BYTE, 1, w.start[1], BYTES, MPI_BYTE, w.win);
    MPI_Win_unlock(1, w.win);
    CHECK(!memcmp(out, back, BYTES), "%s: the data", w.name);

    MPI_Win_lock_all(0, w.win);
    MPI_Fetch_and_op(&one, &old, MPI_INT, 1, w.start[1] + BYTES, MPI_SUM, w.win);
    MPI_Win_unlock_all(w.win);
    CHECK(old == 0, "%s: fetched %d", w.name, old);
}

int main(void) {
    start();
    on_each_flavour(test, BYTES + sizeof(int));
    return finish();
}
