/* What the steps of a random program share. Every rank draws the same numbers, so each knows the whole program, does
 * its own part of it, and can work out what it must receive. */
#include "check.h"

enum { MAX_RANKS = 32, MAX_PENDING = 8 };

/* Ints that lie `step` apart. */
typedef struct {
    int *ints, count, step;
    MPI_Datatype type;
} Array;

/* A nonblocking collective that later steps overlap. */
typedef struct {
    MPI_Request request;
    Array in, out, wanted;
    int persistent, serial;
} Pending;

/* One thread's program on one communicator. */
typedef struct {
    MPI_Comm comm;
    int rank, size, depth, pending_count;
    uint64_t bits;
    Pending pending[MAX_PENDING];
} Plan;

static MPI_Datatype spaced_int;

/* SplitMix64. */
static int draw(Plan *plan, int bound) {
    uint64_t value = plan->bits += 0x9e3779b97f4a7c15u;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9u;
    value = (value ^ value >> 27) * 0x94d049bb133111ebu;
    return (int)((value ^ value >> 31) % (uint64_t)bound);
}

/* Mostly short, and spread over the powers of two so that every protocol's threshold is met. */
static int draw_count(Plan *plan) { return draw(plan, 2 << draw(plan, draw(plan, 6) ? 9 : 17)); }

static int draw_serial(Plan *plan) { return draw(plan, 1 << 20); }

/* The content of the data that `serial` names. */
static int content(int serial, int index) { return 1 + serial + 3 * index; }

static Array make_array(int count, int spaced) {
    return (Array){calloc(count * (1 + spaced) + 1, sizeof(int)), count, 1 + spaced, spaced ? spaced_int : MPI_INT};
}

static void fill(Array array, int first, int count, int serial) {
    for (int i = 0; i < count; i++) array.ints[(first + i) * array.step] = content(serial, i);
}

/* Compares the gaps too, and frees both. */
static void compare(const char *what, int serial, Array got, Array wanted) {
    CHECK(!memcmp(got.ints, wanted.ints, (got.count * got.step + 1) * sizeof(int)), "%s %d is wrong", what, serial);
    free(got.ints), free(wanted.ints);
}
