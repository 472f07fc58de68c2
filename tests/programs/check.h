/* What the test programs share. Include it first. A program calls start(), checks, and returns finish(). */
#ifndef WEFT_TEST_CHECK_H
#define WEFT_TEST_CHECK_H
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

static int rank, size, wrong;

/* Prints a line, as printf would. */
#define NOTE(...) (printf("rank %d, line %d:", rank, __LINE__), printf(" " __VA_ARGS__), puts(""), fflush(stdout))

/* Counts a failure unless `holds`, and prints the first few. The rest of the arguments are an optional message. */
#define CHECK(holds, ...)                                                                                              \
    do {                                                                                                               \
        if (!(holds) && __atomic_fetch_add(&wrong, 1, __ATOMIC_RELAXED) < 8) {                                         \
            printf("failed: %s\n", #holds);                                                                            \
            NOTE(__VA_ARGS__);                                                                                         \
        }                                                                                                              \
    } while (0)

/* Checks the error class that a call returns. Its object needs MPI_ERRORS_RETURN. */
#define CHECK_CLASS(call, expected)                                                                                    \
    do {                                                                                                               \
        int returned_class = class_of(call);                                                                           \
        CHECK(returned_class == (expected), "%s gave the class %d", #call, returned_class);                            \
    } while (0)

static inline int class_of(int code) {
    int found = code;
    if (code != MPI_SUCCESS) MPI_Error_class(code, &found);
    return found;
}

static inline void start_at(int level) {
    int provided = -1;
    MPI_Init_thread(NULL, NULL, level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(provided >= level, "the thread level is %d", provided);
}

static inline void start(void) { start_at(MPI_THREAD_SINGLE); }

static inline int finish(void) {
    MPI_Finalize();
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* A xorshift with a fixed seed, so that all ranks draw the same numbers. */
static inline int random_below(int bound) {
    static uint64_t bits = 0x9e3779b97f4a7c15u;
    bits ^= bits << 13;
    bits ^= bits >> 7;
    bits ^= bits << 17;
    return (int)(bits % (uint64_t)bound);
}

#endif
