/* Collectives over the whole job. A size is one rank's contribution, or for alltoall one pair's. */
#include "harness.h"

#if defined CROWDED || defined EVERY
/* These groups time only some of the functions. */
#pragma GCC diagnostic ignored "-Wunused-function"
#endif

typedef enum { BLOCKING, NONBLOCKING, PERSISTENT } Form;

static void wait_for(MPI_Request *request) { MPI_Wait(request, MPI_STATUS_IGNORE); }

static void time_persistent(MPI_Request request) {
    TIMED(1) {
        MPI_Start(&request);
        wait_for(&request);
    }
    MPI_Request_free(&request);
}

static double *terms(int count) {
    double *values = blank(count * sizeof *values);
    for (int i = 0; i < count; i++) values[i] = i % 1000 + rank;
    return values;
}

/* The sum at `index` over the first `members` ranks. */
static double sum_of_terms(int index, int members) { return index % 1000 * members + members * (members - 1) / 2; }

static void expect_sums(const double *sums, int count) {
    for (int i = 0; i < count; i++) expect(sums[i] == sum_of_terms(i, ranks));
}

static void barrier(size_t unused) { TIMED(1) MPI_Barrier(WORLD); }

static void ibarrier(size_t unused) {
    if (IS_BARE) return barrier(0);
    MPI_Request request;
    TIMED(1) {
        MPI_Ibarrier(WORLD, &request);
        wait_for(&request);
    }
}

static void allreduce_in(Form form, size_t bytes) {
    int count = bytes / sizeof(double);
    double *own = terms(count), *sums = blank(bytes);
    MPI_Request request;
    if (form == BLOCKING || IS_BARE) {
        TIMED(1) MPI_Allreduce(own, sums, count, MPI_DOUBLE, MPI_SUM, WORLD);
    } else if (form == NONBLOCKING) {
        TIMED(1) {
            MPI_Iallreduce(own, sums, count, MPI_DOUBLE, MPI_SUM, WORLD, &request);
            wait_for(&request);
        }
    } else {
        MPI_Allreduce_init(own, sums, count, MPI_DOUBLE, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
        time_persistent(request);
    }
    expect_sums(sums, count);
}

static void allreduce(size_t bytes) { allreduce_in(BLOCKING, bytes); }
static void iallreduce(size_t bytes) { allreduce_in(NONBLOCKING, bytes); }
static void allreduce_persistent(size_t bytes) { allreduce_in(PERSISTENT, bytes); }

static void allreduce_touched(size_t bytes) {
    int count = bytes / sizeof(int32_t);
    char *own = blank(bytes), *sums = blank(bytes);
    TIMED(1) {
        int value = 1 + turn % 7;
        memset(own, value, bytes);
        MPI_Allreduce(own, sums, count, MPI_UINT32_T, MPI_SUM, WORLD);
        expect_all(sums, count * sizeof(int32_t), value * ranks);
    }
}

/* The root moves on at each call, so that no rank can run ahead of the others. */
static void bcast(size_t bytes) {
    char *out = filled(bytes, 0), *in = blank(bytes);
    TIMED(ranks) {
        for (int root = 0; root < ranks; root++) MPI_Bcast(root == rank ? out : in, bytes, MPI_BYTE, root, WORLD);
    }
    expect_filled(in, bytes, 0);
}

static void reduce(size_t bytes) {
    int count = bytes / sizeof(double);
    double *own = terms(count), *sums = blank(bytes);
    TIMED(ranks) {
        for (int root = 0; root < ranks; root++) MPI_Reduce(own, sums, count, MPI_DOUBLE, MPI_SUM, root, WORLD);
    }
    expect_sums(sums, count);
}

static void allgather(size_t bytes) {
    char *own = filled(bytes, rank), *all = blank(ranks * bytes);
    TIMED(1) MPI_Allgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, WORLD);
    for (int i = 0; i < ranks; i++) expect_filled(all + i * bytes, bytes, i);
}

static void alltoall_in(Form form, size_t bytes) {
    char *out = blank(ranks * bytes), *in = blank(ranks * bytes);
    for (int i = 0; i < ranks; i++) fill(out + i * bytes, bytes, rank * ranks + i);
    MPI_Request request;
    if (form == BLOCKING || IS_BARE) {
        TIMED(1) MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
    } else if (form == NONBLOCKING) {
        TIMED(1) {
            MPI_Ialltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD, &request);
            wait_for(&request);
        }
    } else {
        MPI_Alltoall_init(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD, MPI_INFO_NULL, &request);
        time_persistent(request);
    }
    for (int i = 0; i < ranks; i++) expect_filled(in + i * bytes, bytes, i * ranks + rank);
}

static void alltoall(size_t bytes) { alltoall_in(BLOCKING, bytes); }
static void ialltoall(size_t bytes) { alltoall_in(NONBLOCKING, bytes); }
static void alltoall_persistent(size_t bytes) { alltoall_in(PERSISTENT, bytes); }

const int thread_level = MPI_THREAD_SINGLE;
#ifdef CROWDED
const Case cases[] = {
    {"barrier", barrier, ""},
    {"allreduce", allreduce, "24"},
    {"halo", halo, "3000"},
    {"alltoall", alltoall, "1500 12000"},
    {0},
};
#elif !defined EVERY
const Case cases[] = {
    {"barrier", barrier, ""},
    {"allreduce", allreduce, "24 48000 12000000"},
    {"allreduce-touched", allreduce_touched, "600000"},
    {"bcast", bcast, "24 48000 3000000"},
    {"reduce", reduce, "24 48000 3000000"},
    {"allgather", allgather, "24 48000"},
    {"alltoall", alltoall, "24 12000 600000"},
    {"ibarrier", ibarrier, ""},
    {"iallreduce", iallreduce, "24 48000"},
    {"ialltoall", ialltoall, "12000"},
    {"allreduce-persistent", allreduce_persistent, "24 48000"},
    {"alltoall-persistent", alltoall_persistent, "12000"},
    {0},
};
#endif
