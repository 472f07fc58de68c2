/* What many objects cost, and a rank itself. A size is a count. With -DMEMORY a figure is in kilobytes. */
#include "harness.h"

#include <malloc.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Each group takes only some of these. */
#pragma GCC diagnostic ignored "-Wunused-function"

/* One line of the kernel's account of this process, such as "Pss: %lf", in units of 1000 bytes. */
static double kilobytes(const char *format) {
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    double kibibytes = -1;
    for (char line[200]; file && fgets(line, sizeof line, file);) sscanf(line, format, &kibibytes);
    expect(kibibytes >= 0 && fclose(file) == 0);
    return kibibytes * 1.024;
}

#ifdef MEMORY
/* Without the code, whose share changes as other processes come and go. */
static double data_kilobytes(void) { return kilobytes("Pss_Anon: %lf") + kilobytes("Pss_Shmem: %lf"); }

static double before;
/* The first objects would otherwise fit in the free pages of the heap, and seem to cost nothing. */
#define MEASURED malloc_trim(0), before = data_kilobytes();

/* The kernel counts in pages, so the least that it can show is one. */
static void at_peak(void) {
    double added = data_kilobytes() - before, page = getpagesize() / 1000.0;
    report_figure(added > page ? added : page);
}
#else
#define MEASURED TIMED(1)
static void at_peak(void) {}
#endif

/* Each is used once, since an implementation may put off its work until then. */
static void communicators(size_t count) {
    MPI_Comm *comms = blank(count * sizeof *comms);
    MEASURED {
        for (size_t i = 0; i < count; i++) {
            int one = 1, members;
            MPI_Comm_dup(WORLD, &comms[i]);
            MPI_Allreduce(&one, &members, 1, MPI_INT, MPI_SUM, comms[i]);
            expect(members == ranks);
        }
        at_peak();
        for (size_t i = 0; i < count; i++) MPI_Comm_free(&comms[i]);
    }
}

static void requests(size_t count) {
    MPI_Request *pending = blank(count * sizeof *pending);
    int *numbers = blank(count * sizeof *numbers);
    MEASURED {
        for (size_t i = 0; rank == 0 && i < count; i++) MPI_Irecv(&numbers[i], 1, MPI_INT, peer, 0, WORLD, &pending[i]);
        at_peak();
        MPI_Barrier(WORLD);
        for (int i = 0; rank == 1 && i < (int)count; i++) MPI_Send(&i, 1, MPI_INT, peer, 0, WORLD);
        if (rank == 0) MPI_Waitall(count, pending, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; rank == 0 && i < (int)count; i++) expect(numbers[i] == i);
}

/* A type of irregular blocks is made, and carries a message each way. */
static void blocks(size_t count) {
    enum { SPACING = 8 };
    int *lengths = blank(count * sizeof(int)), *starts = blank(count * sizeof(int));
    char *out = filled(count * SPACING, rank), *in = blank(count * SPACING);
    for (size_t i = 0; i < count; i++) {
        uint32_t random = i * i * 2654435761u >> 12;
        lengths[i] = 1 + random % 3;
        starts[i] = i * SPACING + random % 5;
    }
    MEASURED {
        MPI_Datatype type;
        MPI_Type_indexed(count, lengths, starts, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        round_trip(out, in, 1, type, 0, WORLD);
        at_peak();
        MPI_Type_free(&type);
    }
    for (size_t i = 0; i < count; i++) expect(in[starts[i]] == (char)pattern(starts[i], peer));
}

/* The memory of all ranks, their code included, after each has talked to every other. */
static double job_kilobytes(void) {
    enum { TURNS = 5, SHORT = 3000, MIDDLING = 40000, LONG = 600000 };
    /* Mapped, so that the buffers are really gone when the memory is read. */
    size_t half = LONG + ranks * SHORT;
    char *out = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *in = out + half;
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    fill(out, half, rank);
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Alltoall(out, SHORT, MPI_BYTE, in, SHORT, MPI_BYTE, WORLD);
        MPI_Allreduce(out, in, MIDDLING, MPI_BYTE, MPI_BOR, WORLD);
        MPI_Sendrecv(out, LONG, MPI_BYTE, next, 0, in, LONG, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    }
    expect_filled(in, LONG, previous);
    munmap(out, 2 * half);
    MPI_Barrier(WORLD);
    double own = kilobytes("Pss: %lf"), all;
    MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return all;
}

static void job_memory(size_t unused) { report_figure(job_kilobytes()); }
static void rank_memory(size_t unused) { report_figure(job_kilobytes() / ranks); }

/* The milliseconds of CPU that the first rank's threads use while it waits a second for a message. */
static void waiting_cpu(size_t unused) {
    int message = rank;
    MPI_Barrier(WORLD);
    clock_t started = clock();
    if (rank == 1) sleep(1), MPI_Send(&message, 1, MPI_INT, 0, 0, WORLD);
    if (rank == 0) MPI_Recv(&message, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    report_figure((clock() - started) * 1e3 / CLOCKS_PER_SEC);
    expect(rank != 0 || message == 1);
}

const int thread_level = MPI_THREAD_SINGLE;
const Case cases[] = {
#ifdef FOOTPRINT
    {"rank-memory-KB", rank_memory, ""},
    {"waiting-cpu-ms", waiting_cpu, ""},
#else
#ifdef MEMORY
    {"ranks", job_memory, "2 20"},
#endif
    /* Intel MPI aborts before it has 500 communicators in use. */
    {"communicators", communicators, "30 300"},
    {"requests", requests, "10000 100000"},
    {"blocks", blocks, "50000 500000"},
#endif
    {0},
};
