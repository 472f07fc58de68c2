/* What the bare loops are made of: shared memory, waiting, and the receiver's work. */
#define _GNU_SOURCE
#define HARNESS_ITSELF
#include "bare.h"

#include <sched.h>
#include <stdatomic.h>

#ifdef __x86_64__
#include <immintrin.h>
#define WIDEST __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDEST
#endif

void *bare_map(const char *name, size_t bytes) {
    /* The kernel would leave a crowd uneven. */
    if (ranks > 2) bind_to(rank % 2, rank % 2);
    return shared_file(name, bytes);
}

void bare_await(Line *line, long stamp) {
    while (atomic_load_explicit(&line->stamp, memory_order_acquire) < stamp) {
        if (ranks > 2) sched_yield();
#ifdef __x86_64__
        else _mm_pause();
#endif
    }
}

void bare_prefetch_for_writing(const void *line) {
#ifdef __x86_64__
    __asm__("prefetchw %0" ::"m"(*(const char *)line));
#else
    __builtin_prefetch(line, 1);
#endif
}

#define ADDER(name, T)                                                   \
    WIDEST static void name(T *sums, const T *own, const T *other, size_t bytes) { \
        _Pragma("GCC ivdep") for (size_t i = 0; i < bytes / sizeof(T); i++) sums[i] = own[i] + other[i]; \
    }
ADDER(add_doubles, double)
ADDER(add_integers, uint32_t)

void bare_use(void *into, const void *bytes, size_t count, Use use, const void *own) {
    if (use == COPY) memcpy(into, bytes, count);
    else if (use == ADD_DOUBLES) add_doubles(into, own, bytes, count);
    else add_integers(into, own, bytes, count);
}
