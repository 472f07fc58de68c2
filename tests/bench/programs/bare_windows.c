/* A window of a pair. An allocated one is mapped. The owner of a created one answers each access. */
#define HARNESS_ITSELF
#include "bare.h"

#include <stdatomic.h>

static char *own, *mapped;
static size_t length;
/* What a put has left for the next fence. */
static const void *unsent;
static atomic_flag guard;

static int is_case(const char *prefix) { return !strncmp(case_name, prefix, strlen(prefix)); }

void bare_open(size_t bytes, void *base, int is_mapped, MPI_Win *win) {
    MPI_Aint size;
    int unit;
    length = bytes, own = base, mapped = NULL;
    if (!is_mapped) {
        MPI_Win_create(base, bytes, 1, MPI_INFO_NULL, WORLD, win);
        return;
    }
    /* The two parts lie a few cache lines apart. */
    MPI_Win_allocate_shared((bytes / 4096 + 1) * 4096, 1, MPI_INFO_NULL, WORLD, base, win);
    MPI_Win_shared_query(*win, peer, &size, &unit, &mapped);
}

/* Accumulates are atomic, which takes one locked instruction. */
static void add(const void *out, void *old, size_t bytes) {
    while (atomic_flag_test_and_set_explicit(&guard, memory_order_acquire)) continue;
    if (old) memcpy(old, mapped, bytes);
    bare_use(mapped, out, bytes, ADD_DOUBLES, mapped);
    atomic_flag_clear_explicit(&guard, memory_order_release);
}

void bare_put(const void *out, size_t bytes, Use use) {
    if (mapped && use == COPY) memcpy(mapped, out, bytes);
    else if (mapped) add(out, NULL, bytes);
    else if (is_case("fence")) unsent = out;
    else bare_send(out, bytes), bare_receive(NULL, 0, COPY, NULL);
}

void bare_get(void *in, size_t bytes) {
    if (mapped) memcpy(in, mapped, bytes);
    else bare_send(NULL, 0), bare_receive(in, bytes, COPY, NULL);
}

void bare_get_accumulate(const void *out, void *in, size_t bytes) {
    if (mapped) add(out, in, bytes);
    else bare_send(out, bytes), bare_receive(in, bytes, COPY, NULL);
}

void bare_flush(void) {
    if (mapped) atomic_thread_fence(memory_order_seq_cst);
}

void bare_fence(void) {
    if (!unsent) return bare_barrier();
    bare_defer(unsent, length, peer, 0, 1);
    bare_defer(own, length, peer, 0, 0);
    bare_finish_deferred();
    unsent = NULL;
}

/* The owner of a created window knows from the case's name what will come. */
long bare_next_batch(int operations) {
    long turns = next_batch(operations);
    if (rank == 0 || !strstr(case_name, "-created") || is_case("fence")) return turns;
    int puts = is_case("put"), adds = is_case("accumulate"), fetches = is_case("get-accumulate");
    static double operand[1 << 20];
    for (long turn = 0; turn < turns; turn++) {
        if (puts || adds) bare_receive(own, length, adds ? ADD_DOUBLES : COPY, own);
        else bare_receive(operand, fetches ? length : 0, COPY, NULL);
        bare_send(own, puts || adds ? 0 : length);
        if (fetches) bare_use(own, operand, length, ADD_DOUBLES, own);
    }
    return turns;
}
