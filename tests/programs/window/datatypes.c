/* ranks: 2. btl: tcp ofi. Derived datatypes work on both sides: many of them, long ones, and padded pairs. */
#include "flavours.h"

enum { BLOCKS = 9000, CELLS = 3 * BLOCKS, STRIDES = 11 };

static int out[CELLS], back[CELLS], expected[CELLS];

static MPI_Datatype committed(MPI_Datatype *type) { return MPI_Type_commit(type), *type; }

static void expect_cells(Window w, const char *what) {
    MPI_Win_fence(0, w.win);
    CHECK(!memcmp(w.memory, expected, sizeof expected), "%s: %s", w.name, what);
    MPI_Win_fence(0, w.win);
}

/* More types than a target remembers, each used again later and freed while its accesses are in flight. */
static void many_types(Window w) {
    int peer = !rank;
    MPI_Datatype types[STRIDES];
    for (int i = 0; i < STRIDES; i++) MPI_Type_vector(50, 1, i % 2 ? i + 2 : -i - 2, MPI_INT, &types[i]);
    for (int turn = 0; turn < 2 * STRIDES; turn++) {
        int i = turn % STRIDES;
        MPI_Accumulate(out, 50, MPI_INT, peer, w.start[peer] + 1000 * sizeof(int), 1, committed(&types[i]), MPI_SUM, w.win);
        for (int block = 0; block < 50; block++) expected[1000 + block * (i % 2 ? i + 2 : -i - 2)] += out[block];
    }
    for (int i = 0; i < STRIDES; i++) MPI_Type_free(&types[i]);
    expect_cells(w, "accumulates through many vectors");
}

/* Neither the description nor the data fits in a frame. */
static void long_type(Window w) {
    static int places[BLOCKS];
    int peer = !rank;
    MPI_Datatype scattered, strided;
    for (int i = 0; i < BLOCKS; i++) places[i] = 3 * (i * 7919 % BLOCKS) + i % 3;
    MPI_Type_create_indexed_block(BLOCKS, 1, places, MPI_INT, &scattered);
    MPI_Type_vector(BLOCKS, 1, 2, MPI_INT, &strided);

    MPI_Put(out, 1, committed(&strided), peer, w.start[peer], 1, committed(&scattered), w.win);
    for (int i = 0; i < BLOCKS; i++) expected[places[i]] = out[2 * i];
    expect_cells(w, "a scattered put");

    MPI_Get_accumulate(out, BLOCKS, MPI_INT, back, 1, strided, peer, w.start[peer], 1, scattered, MPI_BXOR, w.win);
    for (int i = 0; i < BLOCKS; i++) expected[places[i]] ^= out[i];
    expect_cells(w, "a scattered accumulate");
    for (int i = 0; i < BLOCKS; i++) CHECK(back[2 * i] == out[2 * i], "%s: fetched element %d", w.name, i);

    MPI_Get(back, 1, scattered, peer, w.start[peer], 1, strided, w.win);
    MPI_Type_free(&scattered);
    MPI_Type_free(&strided);
    MPI_Win_fence(0, w.win);
    for (int i = 0; i < BLOCKS; i++) CHECK(back[places[i]] == expected[2 * i], "%s: got element %d", w.name, i);
}

static void pairs(Window w) {
    enum { PAIRS = 6000 };
    static struct { double value; int index; } offers[PAIRS], *cells;
    cells = w.memory;
    memset(cells, 0, sizeof offers);
    MPI_Win_fence(0, w.win);
    for (int i = 0; i < PAIRS; i++) offers[i].value = 1 + (i + rank) % 2, offers[i].index = rank;
    MPI_Accumulate(offers, PAIRS, MPI_DOUBLE_INT, 0, w.start[0], PAIRS, MPI_DOUBLE_INT, MPI_MAXLOC, w.win);
    MPI_Win_fence(0, w.win);
    for (int i = 0; rank == 0 && i < PAIRS; i++) CHECK(cells[i].value == 2 && cells[i].index == !(i % 2), "pair %d", i);
}

static void test(Window w) {
    memset(expected, 0, sizeof expected);
    MPI_Win_fence(0, w.win);
    many_types(w);
    long_type(w);
    pairs(w);
}

int main(void) {
    start();
    for (int i = 0; i < CELLS; i++) out[i] = 5 * i + 1;
    on_each_flavour(test, sizeof expected);
    return finish();
}
