/* Messages under MPI_THREAD_MULTIPLE, from one thread and from several that share their rank's core. */
#include "harness.h"

#include <pthread.h>

enum { THREADS = 4 };

typedef struct {
    pthread_t thread;
    int tag, depth;
    long turns;
    size_t bytes;
    char *out, *in;
} Worker;

static void *work(void *argument) {
    Worker *own = argument;
    for (long turn = 0; turn < own->turns; turn++) {
        if (own->depth > 1) send_window(own->out, own->in, own->bytes, own->depth, own->tag);
        else round_trip(own->out, own->in, own->bytes, MPI_BYTE, own->tag, WORLD);
    }
    return NULL;
}

/* Each thread talks to its twin on the other rank: in windows of `depth` messages, or with 1 in a ping-pong. */
static void in_threads(size_t bytes, int depth) {
    Worker workers[THREADS];
    for (int i = 0; i < THREADS; i++)
        workers[i] = (Worker){.tag = i, .depth = depth, .bytes = bytes, filled(bytes, i), blank(depth * bytes)};
    for (long turns; (turns = next_batch(THREADS * (depth > 1 ? depth : 2)));) {
        for (int i = 0; i < THREADS; i++) {
            workers[i].turns = turns;
            expect(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
        }
        for (int i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
    }
    for (int i = 0; rank == 1 && i < THREADS; i++) expect_filled(workers[i].in + (depth - 1) * bytes, bytes, i);
}

static void latency_in_threads(size_t bytes) { in_threads(bytes, 1); }
static void stream_in_threads(size_t bytes) { in_threads(bytes, DEEPEST_WINDOW); }

const int thread_level = MPI_THREAD_MULTIPLE;
const Case cases[] = {
    {"latency", latency, "8"},
    {"stream", stream, "8"},
    {"latency-4-threads", latency_in_threads, "8"},
    {"stream-4-threads", stream_in_threads, "8"},
    {0},
};
