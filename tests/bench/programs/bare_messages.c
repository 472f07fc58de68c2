/* One message at a time between a pair. An answer is written where its question was read, since that is the fastest. */
#define HARNESS_ITSELF
#include "bare.h"

#include <stdatomic.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { SLOTS = 256, FRAGMENT = 24 << 10, RING = 1 << 20, OUTGROWS_CACHE = 16 << 20, SLOTS_AHEAD = 8 };

const int bare_shares_memory = 1;

static struct {
    /* For a short message that turns the direction. */
    Line baton;
    Line slots[2][SLOTS], bytes_read[2];
    _Alignas(4096) char ring[RING];
} *shared;

/* Both ranks keep the same counts. Those of bytes are by sender, and include what is skipped. */
static long turns, fragments[2], bytes_passed[2], known_read, told_read;
static int last_sender = -1;

/* Says whether the direction turns. Then all has been read, and the ring starts again. */
static int begin(int sender) {
    if (!shared) shared = bare_map("messages", sizeof *shared);
    if (sender == last_sender) return 0;
    last_sender = sender;
    bytes_passed[sender] += (RING - bytes_passed[sender] % RING) % RING;
    known_read = bytes_passed[rank];
    turns++;
    return 1;
}

static char *place(int sender, size_t bytes) {
    size_t room = (bytes + LINE - 1) / LINE * LINE, left = RING - bytes_passed[sender] % RING;
    bytes_passed[sender] += room + (room > left ? left : 0);
    return shared->ring + (bytes_passed[sender] - room) % RING;
}

/* The first fragment ends on a cache line, since a copy between lines that lie alike is faster. */
static size_t fragment_at(const char *from, size_t left) {
    return left <= FRAGMENT ? left : FRAGMENT - (uintptr_t)from % LINE;
}

void bare_send(const void *out, size_t bytes) {
    if (begin(rank) && bytes <= IN_LINE) {
        memcpy(shared->baton.bytes, out, bytes);
        atomic_store_explicit(&shared->baton.stamp, turns, memory_order_release);
        return;
    }
    size_t done = 0;
    do {
        size_t length = fragment_at((const char *)out + done, bytes - done);
        Line *slot = &shared->slots[rank][++fragments[rank] % SLOTS];
        char *to = bytes <= IN_LINE ? slot->bytes : place(rank, length);
        bare_prefetch_for_writing(slot);
        bare_prefetch_for_writing(&shared->slots[rank][(fragments[rank] + SLOTS_AHEAD) % SLOTS]);
        if (bytes_passed[rank] - known_read > RING) {
            bare_await(&shared->bytes_read[rank], bytes_passed[rank] - RING);
            known_read = shared->bytes_read[rank].stamp;
        }
        memcpy(to, (const char *)out + done, length);
        if (bytes > FRAGMENT) memcpy(slot->bytes, &length, sizeof length);
        atomic_store_explicit(&slot->stamp, fragments[rank], memory_order_release);
        done += length;
    } while (done < bytes);
}

/* For whole words of 16 bytes, to such a place. */
static void copy_past_cache(char *into, const char *from, size_t bytes) {
#ifdef __x86_64__
    for (size_t at = 0; at < bytes; at += 16) _mm_stream_si128((void *)(into + at), _mm_load_si128((void *)(from + at)));
    _mm_sfence();
#else
    memcpy(into, from, bytes);
#endif
}

void bare_receive(void *into, size_t bytes, Use use, const void *own) {
    if (begin(peer) && bytes <= IN_LINE) {
        bare_await(&shared->baton, turns);
        bare_use(into, shared->baton.bytes, bytes, use, own);
        return;
    }
    size_t done = 0;
    do {
        size_t length = bytes;
        Line *slot = &shared->slots[peer][++fragments[peer] % SLOTS];
        bare_await(slot, fragments[peer]);
        if (bytes > FRAGMENT) memcpy(&length, slot->bytes, sizeof length);
        const char *from = bytes <= IN_LINE ? slot->bytes : place(peer, length);
        if (done + length < bytes) __builtin_prefetch(&shared->slots[peer][(fragments[peer] + 1) % SLOTS]);
        if (use == COPY && bytes >= OUTGROWS_CACHE && ((uintptr_t)into | done | length) % 16 == 0)
            copy_past_cache((char *)into + done, from, length);
        else bare_use((char *)into + done, from, length, use, (const char *)own + done);
        if (bytes_passed[peer] - told_read >= RING / 8)
            atomic_store_explicit(&shared->bytes_read[peer].stamp, told_read = bytes_passed[peer], memory_order_release);
        done += length;
    } while (done < bytes);
}
