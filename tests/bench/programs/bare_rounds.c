/* Rounds in which every rank posts once and reads what it needs. A pair swap their areas after each. */
#define HARNESS_ITSELF
#include "bare.h"

#include <stdatomic.h>

enum { MOST_RANKS = 8, SLOTS = 64, AREA = 256 << 10 };

static struct {
    Line slots[MOST_RANKS][SLOTS];
    _Alignas(4096) char areas[2 * MOST_RANKS][AREA];
} *shared;
static long rounds;

static char *post_of(int writer, size_t bytes) {
    if (bytes <= IN_LINE) return shared->slots[writer][rounds % SLOTS].bytes;
    return shared->areas[ranks == 2 ? (writer + rounds) % 2 : 2 * writer + rounds % 2];
}

static char *begin_round(size_t bytes) {
    if (!shared) shared = bare_map("rounds", sizeof *shared);
    rounds++;
    return post_of(rank, bytes);
}

static void publish(void) {
    atomic_store_explicit(&shared->slots[rank][rounds % SLOTS].stamp, rounds, memory_order_release);
}

static const char *await_post(int writer, size_t bytes) {
    bare_await(&shared->slots[writer][rounds % SLOTS], rounds);
    bare_prefetch_for_writing(&shared->slots[rank][(rounds + 1) % SLOTS]);
    return post_of(writer, bytes);
}

#define EACH_OTHER(other) for (int step = 1, other; other = (rank + step) % ranks, step < ranks; step++)
/* Cuts `bytes` into pieces of at most `most`. */
#define EACH_PIECE(at, length, bytes, most) \
    for (size_t at = 0, length; length = (bytes) - at < (most) ? (bytes) - at : (most), at < (bytes); at += length)

void bare_barrier(void) {
    begin_round(0);
    publish();
    EACH_OTHER(other) await_post(other, 0);
}

void bare_allreduce(const void *own, void *sums, size_t bytes, Use use) {
    EACH_PIECE(at, length, bytes, AREA / 2) {
        const char *so_far = (const char *)own + at;
        memcpy(begin_round(length), so_far, length);
        publish();
        EACH_OTHER(other) {
            bare_use((char *)sums + at, await_post(other, length), length, use, so_far);
            so_far = (char *)sums + at;
        }
    }
}

void bare_allgather(const void *own, void *all, size_t bytes) {
    EACH_PIECE(at, length, bytes, AREA) {
        memcpy(begin_round(length), (const char *)own + at, length);
        publish();
        memcpy((char *)all + rank * bytes + at, (const char *)own + at, length);
        EACH_OTHER(other) memcpy((char *)all + other * bytes + at, await_post(other, length), length);
    }
}

void bare_alltoall(const void *out, void *in, size_t bytes) {
    EACH_PIECE(at, length, bytes, (size_t)AREA / ranks / LINE * LINE) {
        size_t stride = ranks == 2 ? length : (length + LINE - 1) / LINE * LINE, all = (ranks - 1) * stride;
        char *post = begin_round(all);
        EACH_OTHER(other) memcpy(post + (step - 1) * stride, (const char *)out + other * bytes + at, length);
        publish();
        memcpy((char *)in + rank * bytes + at, (const char *)out + rank * bytes + at, length);
        EACH_OTHER(other)
        memcpy((char *)in + other * bytes + at, await_post(other, all) + (ranks - 1 - step) * stride, length);
    }
}

/* The sends and receives of a window, or of a halo exchange, whose two tags are places in a post. */
static struct {
    char *buffer;
    int other, tag, sends;
} deferred[DEEPEST_WINDOW];
static int deferred_count, deferred_sends;
static size_t deferred_bytes;

void bare_defer(const void *buffer, size_t bytes, int other, int tag, int sends) {
    deferred[deferred_count++] = (typeof(*deferred)){(char *)buffer, other, tag, sends};
    deferred_sends += sends;
    deferred_bytes = bytes;
}

static void finish_halo(void) {
    EACH_PIECE(at, length, deferred_bytes, AREA / 2) {
        size_t stride = length <= IN_LINE / 2 ? length : (length + LINE - 1) / LINE * LINE;
        char *post = begin_round(2 * stride);
        for (typeof(*deferred) *it = deferred; it < deferred + deferred_count; it++)
            if (it->sends) memcpy(post + it->tag * stride, it->buffer + at, length);
        publish();
        for (typeof(*deferred) *it = deferred; it < deferred + deferred_count; it++)
            if (!it->sends) memcpy(it->buffer + at, await_post(it->other, 2 * stride) + it->tag * stride, length);
    }
}

void bare_finish_deferred(void) {
    if (bare_shares_memory && deferred_sends > 0 && deferred_sends < deferred_count) {
        finish_halo();
    } else {
        for (int i = 0; i < deferred_count; i++)
            if (deferred[i].sends) bare_send(deferred[i].buffer, deferred_bytes);
        /* The two receives of a halo are posted in the other order than its sends. */
        for (int i = 0, swaps = deferred_sends > 0; i < deferred_count; i++)
            if (!deferred[i].sends) bare_receive(deferred[i ^ swaps].buffer, deferred_bytes, COPY, NULL);
    }
    deferred_count = deferred_sends = 0;
}
