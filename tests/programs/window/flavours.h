/* Runs a test on a zeroed window of each kind, so that it covers both mapped memory and frames. */
#include "check.h"

typedef enum { CREATED, CREATED_ON_ALLOC_MEM, MIXED, ALLOCATED, SHARED, DYNAMIC, FLAVOURS } Flavour;

typedef struct {
    MPI_Win win;
    Flavour flavour;
    const char *name;
    void *memory;
    /* By rank, the displacement of its first byte. The unit is a byte. */
    MPI_Aint *start;
} Window;

static inline int uses_alloc_mem(Flavour flavour) {
    return flavour == CREATED_ON_ALLOC_MEM || (flavour == MIXED && rank % 2);
}

static inline Window open_window(Flavour flavour, MPI_Aint bytes) {
    static const char *names[] = {"created", "on MPI_Alloc_mem", "mixed", "allocated", "shared", "dynamic"};
    Window w = {.flavour = flavour, .name = names[flavour], .start = calloc(size, sizeof(MPI_Aint))};
    if (flavour == ALLOCATED) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &w.memory, &w.win);
    } else if (flavour == SHARED) {
        MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, WORLD, &w.memory, &w.win);
    } else {
        /* Small blocks of MPI_Alloc_mem are private. */
        if (uses_alloc_mem(flavour)) MPI_Alloc_mem(bytes + (1 << 20), MPI_INFO_NULL, &w.memory);
        else w.memory = malloc(bytes);
        if (flavour != DYNAMIC) MPI_Win_create(w.memory, bytes, 1, MPI_INFO_NULL, WORLD, &w.win);
    }
    if (flavour == DYNAMIC) {
        MPI_Aint own;
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &w.win);
        MPI_Win_attach(w.win, w.memory, bytes);
        MPI_Get_address(w.memory, &own);
        MPI_Allgather(&own, 1, MPI_AINT, w.start, 1, MPI_AINT, WORLD);
    }
    memset(w.memory, 0, bytes);
    MPI_Barrier(WORLD);
    return w;
}

static inline void close_window(Window w) {
    MPI_Win_free(&w.win);
    if (uses_alloc_mem(w.flavour)) MPI_Free_mem(w.memory);
    else if (w.flavour != ALLOCATED && w.flavour != SHARED) free(w.memory);
    free(w.start);
}

static inline void expect_no_shared_window(void) {
    MPI_Win win;
    void *base;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Win_allocate_shared(1, 1, MPI_INFO_NULL, WORLD, &base, &win), MPI_ERR_RMA_SHARED);
}

static inline void on_each_flavour(void (*test)(Window), MPI_Aint bytes) {
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        if (flavour == SHARED && getenv("SEVERAL_HOSTS")) {
            expect_no_shared_window();
            continue;
        }
        Window w = open_window(flavour, bytes);
        test(w);
        close_window(w);
    }
}

static inline MPI_Group group_of(int count, const int *members) {
    MPI_Group world, group;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, count, members, &group);
    MPI_Group_free(&world);
    return group;
}
