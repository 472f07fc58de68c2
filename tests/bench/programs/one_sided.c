/* Rank 0 accesses rank 1's window and flushes each access, while rank 1 waits inside MPI. */
#include "harness.h"

typedef enum { ALLOCATED, CREATED } Flavour;
typedef enum { PUT, GET, ACCUMULATE, GET_ACCUMULATE } Access;

static MPI_Win open_window(Flavour flavour, size_t bytes, void *base) {
    MPI_Win win;
    if (flavour == ALLOCATED) MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, base, &win);
    else MPI_Win_create(*(void **)base = blank(bytes), bytes, 1, MPI_INFO_NULL, WORLD, &win);
    return win;
}

static void settle(MPI_Win win) {
    MPI_Win_sync(win);
    MPI_Barrier(WORLD);
    MPI_Win_sync(win);
}

/* Inlined into each case, so that the timed loop holds the two calls and nothing else. */
static inline __attribute__((always_inline)) void passive(Flavour flavour, Access access, size_t bytes) {
    int count = bytes / sizeof(double), adds = access == ACCUMULATE || access == GET_ACCUMULATE;
    double *cells, *out = filled(bytes, 0), *in = blank(bytes), done = 0;
    MPI_Win win = open_window(flavour, bytes, &cells);
    MPI_Win_lock_all(0, win);
    if (access == GET) fill(cells, bytes, 1);
    else memset(cells, 0, bytes);
    for (int i = 0; adds && i < count; i++) out[i] = 1 + i % 5;
    settle(win);

    for (long turns; (turns = next_batch(1)); done += turns) {
        for (long turn = 0; rank == 0 && turn < turns; turn++) {
            if (access == PUT) MPI_Put(out, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, win);
            if (access == GET) MPI_Get(in, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, win);
            if (access == ACCUMULATE) MPI_Accumulate(out, count, MPI_DOUBLE, 1, 0, count, MPI_DOUBLE, MPI_SUM, win);
            if (access == GET_ACCUMULATE)
                MPI_Get_accumulate(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, 1, 0, count, MPI_DOUBLE, MPI_SUM, win);
            MPI_Win_flush(1, win);
        }
    }

    settle(win);
    if (rank == 1 && access == PUT) expect_filled(cells, bytes, 0);
    if (rank == 0 && access == GET) expect_filled(in, bytes, 1);
    for (int i = 0; adds && i < count; i++) {
        if (rank == 1) expect(cells[i] == done * out[i]);
        else if (access == GET_ACCUMULATE) expect(in[i] == (done - 1) * out[i]);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

/* Each rank puts to the other, then both call the fence. */
static void fence(Flavour flavour, size_t bytes) {
    char *cells, *out = filled(bytes, rank);
    MPI_Win win = open_window(flavour, bytes, &cells);
    memset(cells, 0, bytes);
    MPI_Win_fence(0, win);
    TIMED(1) {
        MPI_Put(out, bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, win);
        MPI_Win_fence(0, win);
    }
    expect_filled(cells, bytes, peer);
    MPI_Win_free(&win);
}

static void put_allocated(size_t bytes) { passive(ALLOCATED, PUT, bytes); }
static void get_allocated(size_t bytes) { passive(ALLOCATED, GET, bytes); }
static void accumulate_allocated(size_t bytes) { passive(ALLOCATED, ACCUMULATE, bytes); }
static void get_accumulate_allocated(size_t bytes) { passive(ALLOCATED, GET_ACCUMULATE, bytes); }
static void fence_allocated(size_t bytes) { fence(ALLOCATED, bytes); }
static void put_created(size_t bytes) { passive(CREATED, PUT, bytes); }
static void get_created(size_t bytes) { passive(CREATED, GET, bytes); }
static void accumulate_created(size_t bytes) { passive(CREATED, ACCUMULATE, bytes); }
static void get_accumulate_created(size_t bytes) { passive(CREATED, GET_ACCUMULATE, bytes); }
static void fence_created(size_t bytes) { fence(CREATED, bytes); }

const int thread_level = MPI_THREAD_SINGLE;
const Case cases[] = {
    {"put-allocated", put_allocated, "8 40000"},
    {"get-allocated", get_allocated, "8 40000"},
    {"accumulate-allocated", accumulate_allocated, "8 40000"},
    {"get-accumulate-allocated", get_accumulate_allocated, "8"},
    {"fence-allocated", fence_allocated, "8"},
    {"put-created", put_created, "8 40000"},
    {"get-created", get_created, "8 40000"},
    {"accumulate-created", accumulate_created, "8 40000"},
    {"get-accumulate-created", get_accumulate_created, "8"},
    {"fence-created", fence_created, "8"},
    {0},
};
