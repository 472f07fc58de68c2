/* ranks: 1 3. Where a window's memory lies, and what its attributes and hints say of it. */
#include "flavours.h"

static void *attribute(MPI_Win win, int key) {
    void *value;
    int found;
    MPI_Win_get_attr(win, key, &value, &found);
    CHECK(found, "attribute %d is missing", key);
    return value;
}

static int has_hint(MPI_Win win, const char *key, const char *expected) {
    MPI_Info info;
    char value[64];
    int found, length = sizeof value;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, key, &length, value, &found);
    MPI_Info_free(&info);
    return found && !strcmp(value, expected);
}

/* Rank 0 gives nothing, and the others' parts follow each other. */
static void contiguous_parts(void) {
    MPI_Win win;
    MPI_Aint bytes;
    int unit, *own, *first;
    MPI_Win_allocate_shared(rank * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &own, &win);
    CHECK(attribute(win, MPI_WIN_BASE) == own && *(MPI_Aint *)attribute(win, MPI_WIN_SIZE) == rank * 4);
    CHECK(*(int *)attribute(win, MPI_WIN_DISP_UNIT) == 4 && *(int *)attribute(win, MPI_WIN_MODEL) == MPI_WIN_UNIFIED);
    CHECK(*(int *)attribute(win, MPI_WIN_CREATE_FLAVOR) == MPI_WIN_FLAVOR_SHARED);
    for (int i = 0; i < rank; i++) own[i] = rank;
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
    CHECK(bytes == (size > 1 ? 4 : 0) && unit == 4);
    for (int owner = 1; owner < size; owner++)
        for (int i = 0; i < owner; i++) CHECK(*first++ == owner);
    MPI_Win_free(&win);
}

static void hints(void) {
    enum { ALIGNMENT = 1 << 16 };
    MPI_Win win;
    MPI_Info info;
    char *own;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
    MPI_Info_set(info, "accumulate_ordering", "rar,waw");
    MPI_Info_set(info, "no_locks", "perhaps");
    MPI_Win_allocate(3, 1, info, WORLD, &own, &win);
    CHECK((uintptr_t)own % ALIGNMENT == 0);
    CHECK(has_hint(win, "accumulate_ordering", "rar,waw") && has_hint(win, "no_locks", "false"));
    MPI_Win_free(&win);

    MPI_Info_set(info, "mpi_minimum_memory_alignment", "512");
    MPI_Info_set(info, "alloc_shared_noncontig", "true");
    MPI_Win_allocate_shared(3, 1, info, WORLD, &own, &win);
    CHECK((uintptr_t)own % 512 == 0 && has_hint(win, "alloc_shared_noncontig", "true"));
    MPI_Win_free(&win);
    MPI_Win_allocate_shared(0, 1, info, WORLD, &own, &win);
    CHECK(own == NULL);
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

/* Each target's own unit scales the displacement. */
static void units(void) {
    static char cells[64];
    char mark = 1;
    MPI_Win win;
    MPI_Win_create(cells, sizeof cells, rank + 2, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&mark, 1, MPI_CHAR, (rank + 1) % size, 5, 1, MPI_CHAR, win);
    MPI_Accumulate(NULL, 0, MPI_BYTE, 0, 0, 0, MPI_BYTE, MPI_SUM, win);
    MPI_Win_fence(0, win);
    CHECK(cells[5 * (rank + 2)] == 1);

    /* Rank 0 is the lowest with memory, and only it can address that. */
    MPI_Aint bytes;
    int unit;
    void *base;
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &base);
    CHECK(unit == 2 && bytes == (rank == 0 ? sizeof cells : 0));
    MPI_Win_free(&win);
}

/* A datatype of addresses reaches several attached regions, and the gap between them is not attached. */
static void attached_regions(void) {
    static int cells[5];
    int values[2] = {7, 8}, right = (rank + 1) % size;
    MPI_Aint own[2], all[size][2];
    MPI_Win win;
    MPI_Datatype both;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    for (int i = 0; i < 2; i++) {
        MPI_Win_attach(win, &cells[4 * i], sizeof(int));
        MPI_Get_address(&cells[4 * i], &own[i]);
    }
    MPI_Allgather(own, 2, MPI_AINT, all, 2, MPI_AINT, WORLD);
    MPI_Type_create_hindexed_block(2, 1, all[right], MPI_INT, &both);
    MPI_Type_commit(&both);
    MPI_Win_fence(0, win);
    MPI_Put(values, 2, MPI_INT, right, 0, 1, both, win);
    MPI_Win_fence(0, win);
    CHECK(cells[0] == 7 && cells[4] == 8);
    MPI_Type_free(&both);
    MPI_Win_detach(win, cells);
    MPI_Win_free(&win);
}

static void many_windows(void) {
    enum { WINDOWS = 300 };
    static MPI_Win wins[WINDOWS];
    static int *cells[WINDOWS];
    for (int i = 0; i < WINDOWS; i++) {
        MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &cells[i], &wins[i]);
        MPI_Win_lock_all(0, wins[i]);
        MPI_Put(&i, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, wins[i]);
        MPI_Win_unlock_all(wins[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < WINDOWS; i++) {
        CHECK(*cells[i] == i);
        MPI_Win_free(&wins[i]);
    }
}

int main(void) {
    start();
    contiguous_parts();
    hints();
    units();
    attached_regions();
    many_windows();
    return finish();
}
