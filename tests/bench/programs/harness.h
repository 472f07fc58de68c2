/* What a benchmark program is made of: a table of cases, a timed loop, and buffers whose contents can be checked. */
#ifndef HARNESS_H
#define HARNESS_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The communicator of the cases. */
#ifdef SPLIT
extern MPI_Comm WORLD;
#else
#define WORLD MPI_COMM_WORLD
#endif

typedef struct {
    const char *name;
    void (*measure)(size_t bytes);
    /* The sizes that run by default, in bytes, or "" for a case that has no size. */
    const char *sizes;
} Case;

/* Each program defines these two. The table ends with an empty entry. */
extern const Case cases[];
extern const int thread_level;

/* `peer` is the other rank of a pair. */
extern int rank, ranks, peer;

/* For a function that serves several cases. */
extern const char *case_name;

/* Starts the next batch and says how many turns it has, or 0 when the case's time is used up. Collective. */
long next_batch(int operations_per_turn);

/* Repeats the statement that follows, in timed batches. The time of a turn is divided by `operations`. */
#define TIMED(operations) \
    for (long turns; (turns = next_batch(operations));) \
        for (long turn = 0; turn < turns; turn++)

/* Reports the first rank's figure, for a case that measures something other than batches. */
void report_figure(double figure);

/* In seconds. */
double now(void);

/* Ends the rank with the system's error, unless it `worked`. */
void require(int worked, const char *what);

/* Marks the case as wrong unless `right`. */
void expect(int right);

/* Where the buffers of this case lie. Each case begins with FROM_MALLOC. */
typedef enum { FROM_MALLOC, FROM_MPI, UNALIGNED } Memory;
void use_memory(Memory kind);

/* Zeroed memory that is freed when the case ends. */
void *blank(size_t bytes);

/* The byte at `index` of the pattern `seed`. */
static inline unsigned char pattern(size_t index, int seed) { return (index * 7 + (index >> 11) + seed * 37) | 1; }
void fill(void *buffer, size_t bytes, int seed);
void *filled(size_t bytes, int seed);
void expect_filled(const void *buffer, size_t bytes, int seed);

/* Reads every byte, as a program that uses its data does. */
void expect_all(const void *buffer, size_t bytes, unsigned char value);

/* A file name in the job's scratch folder. Valid until the next call. */
const char *scratch_file(const char *name);

/* Maps such a file for all ranks. It is zeroed at first. */
void *shared_file(const char *name, size_t bytes);

/* Confines the calling thread to some of the two cores. */
void bind_to(int first, int last);

#if defined BARE && !defined HARNESS_ITSELF
#include "bare.h"
enum { IS_BARE = 1 };
#else
enum { IS_BARE = 0 };
#endif

/* One turn of a ping-pong between ranks 0 and 1. */
static inline void round_trip(const void *out, void *in, int count, MPI_Datatype type, int tag, MPI_Comm comm) {
    if (rank == 0) MPI_Send(out, count, type, peer, tag, comm);
    MPI_Recv(in, count, type, peer, tag, comm, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(out, count, type, peer, tag, comm);
}

/* Rank 0 sends `depth` messages at once, and rank 1 answers when it has them all, side by side in `in`. */
enum { DEEPEST_WINDOW = 64 };
void send_window(const char *out, char *in, size_t bytes, int depth, int tag);

/* Cases that several programs share. */
void latency(size_t bytes);
void stream(size_t bytes);
void halo(size_t bytes);

#endif
