/* Runs the cases that the driver names, and appends what happens to the file `report` in a scratch folder:
 *
 *   PROGRAM --list
 *   PROGRAM FOLDER MILLISECONDS PATIENCE CORE CORE NAME:BYTES...
 */
#define _GNU_SOURCE
#define HARNESS_ITSELF
#include "harness.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 10, FEWEST_BATCHES = 2, PROBE_TRIPS = 100, SPINS_BEFORE_YIELD = 2000, MOST_BUFFERS = 16 };
/* A library may set up connections and memory as they are first used. Timing starts after either of these. */
enum { WARMING_TURNS = 24, WARMING_MILLISECONDS = 150 };

int rank, ranks, peer;
const char *case_name;

#ifdef SPLIT
MPI_Comm WORLD;
#endif

static int job_rank, job_ranks, cores[2];
static const char *folder;
static int report;
static double seconds_per_case;
static _Atomic long *line;

static struct {
    long turns, turns_so_far;
    int warm, batches;
    double first_started, started, spent, line_before;
    _Atomic int wrong;
    Memory memory;
    void *buffers[MOST_BUFFERS];
    int buffer_count;
} current;

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

void require(int worked, const char *what) {
    if (worked) return;
    perror(what);
    exit(1);
}

static void give_up(int signal) {
    (void)signal;
    _exit(write(report, "hung\n", 5) == 5 ? 1 : 2);
}

const char *scratch_file(const char *name) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

void bind_to(int first, int last) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (int i = first; i <= last; i++) CPU_SET(cores[i], &set);
    require(sched_setaffinity(0, sizeof set, &set) == 0, "binding to a core");
}

typedef struct {
    int side;
    double fastest;
} Prober;

/* The ranks interrupt the two probers, so only the fastest run of trips counts. */
static void *probe_from_core(void *argument) {
    enum { RUN = 20 };
    Prober *prober = argument;
    bind_to(prober->side, prober->side);
    for (long pass = prober->side; pass < 2 * PROBE_TRIPS;) {
        double started = now();
        for (int trip = 0; trip < RUN; trip++, pass += 2) {
            while (atomic_load(line) != pass) {}
            atomic_store_explicit(line, pass + 1, memory_order_release);
        }
        double each = (now() - started) * 1e9 / (2 * RUN);
        if (each < prober->fastest) prober->fastest = each;
    }
    return NULL;
}

/* Where ranks outnumber the cores, two threads of the first rank take the place of a pair. */
static double probe_crowd(void) {
    Prober probers[2] = {{0, 1e9}, {1, 1e9}};
    pthread_t threads[2];
    atomic_store(line, 0);
    for (int i = 0; i < 2; i++) require(!pthread_create(&threads[i], NULL, probe_from_core, &probers[i]), "a thread");
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    return probers[0].fastest;
}

/* The one-way time of a cache line between the two cores, in nanoseconds. A virtual machine's cores move between a
 * shared cache and separate ones, and only batches of the same kind can be compared. */
static double probe_line(void) {
    static long passes;
#ifdef LOCAL
    /* Nothing passes between the cores, so their placement does not matter. */
    return 0;
#endif
    if (job_ranks != 2) return job_rank == 0 ? probe_crowd() : 0;
    double started = 0;
    for (int trip = -1; trip < PROBE_TRIPS; trip++, passes += 2) {
        for (int spins = 0, found; atomic_load(line) != passes + job_rank; spins++) {
            if (spins < SPINS_BEFORE_YIELD) continue;
            /* The peer may still need something that this rank's library holds back. */
            MPI_Iprobe(job_rank ^ 1, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
            sched_yield();
        }
        if (trip == 1) started = now();
        atomic_store_explicit(line, passes + job_rank + 1, memory_order_release);
    }
    return (now() - started) * 1e9 / (2 * (PROBE_TRIPS - 2));
}

/* Records the batch that just ended, and sizes the next. Returns whether there is a next. */
static int end_batch(int operations) {
    double own[2] = {now() - current.started, now() - current.first_started}, slowest[2];
    MPI_Allreduce(own, slowest, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    double took = slowest[0], wanted = seconds_per_case / BATCHES, line_after = probe_line();
    /* The first batch of a useful length only warms up. */
    int long_enough = took >= wanted / 2;
    if (current.warm > 1 || (current.warm && long_enough)) {
        double microseconds = took * 1e6 / current.turns / operations;
        if (job_rank == 0) dprintf(report, "sample %.6g %.0f %.0f\n", microseconds, current.line_before, line_after);
        current.batches++;
        current.spent += took;
        current.warm = 2;
    } else if (long_enough) {
        current.warm = current.turns_so_far >= WARMING_TURNS || slowest[1] * 1000 >= WARMING_MILLISECONDS;
    }
    double growth = wanted < 8 * took ? wanted / took : 8;
    current.turns = current.turns * growth + 1;
    current.line_before = line_after;
    return current.batches < FEWEST_BATCHES || current.spent < seconds_per_case;
}

long next_batch(int operations) {
    if (current.turns == 0) {
        current.turns = 1;
        current.first_started = now();
    } else if (!end_batch(operations)) {
        return 0;
    }
    current.turns_so_far += current.turns;
    MPI_Barrier(MPI_COMM_WORLD);
    current.started = now();
    return current.turns;
}

void report_figure(double figure) {
    if (job_rank == 0) dprintf(report, "sample %.6g 0 0\n", figure);
}

void expect(int right) {
    if (!right) current.wrong = 1;
}

void use_memory(Memory kind) { current.memory = kind; }

void *blank(size_t bytes) {
    /* No two unaligned buffers of a case lie alike in their cache lines. */
    size_t offset = current.memory == UNALIGNED ? 1 + 2 * current.buffer_count : 0;
    char *buffer = NULL;
    if (current.memory == FROM_MPI) MPI_Alloc_mem(bytes + 1, MPI_INFO_NULL, &buffer);
    else buffer = malloc(offset + bytes + 1);
    require(buffer && current.buffer_count < MOST_BUFFERS, "a buffer");
    /* Unlike memset, this cannot become a calloc that leaves the pages unmapped. */
    explicit_bzero(buffer + offset, bytes);
    current.buffers[current.buffer_count++] = buffer;
    return buffer + offset;
}

void fill(void *buffer, size_t bytes, int seed) {
    for (size_t i = 0; i < bytes; i++) ((unsigned char *)buffer)[i] = pattern(i, seed);
}

void *filled(size_t bytes, int seed) {
    void *buffer = blank(bytes);
    fill(buffer, bytes, seed);
    return buffer;
}

void expect_filled(const void *buffer, size_t bytes, int seed) {
    unsigned char differences = 0;
    for (size_t i = 0; i < bytes; i++) differences |= ((const unsigned char *)buffer)[i] ^ pattern(i, seed);
    expect(!differences);
}

void expect_all(const void *buffer, size_t bytes, unsigned char value) {
    /* A buffer equals itself shifted by one only if all its bytes are equal, and memcmp reads at full speed. */
    const unsigned char *data = buffer;
    expect(bytes == 0 || (data[0] == value && memcmp(data, data + 1, bytes - 1) == 0));
}

static void run(char *request) {
    if (job_rank == 0) dprintf(report, "case %s\n", request);
    case_name = strsep(&request, ":");
    const Case *found = cases;
    while (found->name && strcmp(found->name, case_name)) found++;
    require(found->name && request, case_name);

    memset(&current, 0, sizeof current);
    found->measure(strtoull(request, NULL, 10));
    int own = current.wrong, wrong;
    MPI_Allreduce(&own, &wrong, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    if (job_rank == 0) dprintf(report, wrong ? "wrong\n" : "right\n");
    while (current.buffer_count--) {
        if (current.memory == FROM_MPI) MPI_Free_mem(current.buffers[current.buffer_count]);
        else free(current.buffers[current.buffer_count]);
    }
}

void *shared_file(const char *name, size_t bytes) {
    int file = open(scratch_file(name), O_RDWR | O_CREAT, 0600);
    require(file >= 0 && ftruncate(file, bytes) == 0, name);
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(memory != MAP_FAILED && close(file) == 0, name);
    return memory;
}

int main(int argc, char **argv) {
    if (argc < 7) {
        for (const Case *each = cases; each->name; each++) printf("%s %s\n", each->name, each->sizes);
        return 0;
    }
    folder = argv[1];
    seconds_per_case = atof(argv[2]) / 1000;
    int patience = atoi(argv[3]), provided;
    report = open(scratch_file("report"), O_WRONLY | O_CREAT | O_APPEND, 0600);
    require(report >= 0, "the report");
    line = shared_file("line", sizeof *line);
    signal(SIGALRM, give_up);
    alarm(patience);

    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &job_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job_ranks);
#ifdef SPLIT
    /* The even and the odd ranks run each case side by side, in reverse order. A part needs two ranks. */
    MPI_Comm_split(MPI_COMM_WORLD, job_ranks < 4 ? 0 : job_rank % 2, -job_rank, &WORLD);
#endif
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    require(provided >= thread_level && ranks > 1, "the job is not as asked");
    peer = rank ^ 1;
    for (int i = 0; i < 2; i++) cores[i] = atoi(argv[4 + i]);
    /* A pair of ranks gets a core each; a crowd shares both. */
    bind_to(job_ranks > 2 ? 0 : job_rank, job_ranks > 2 ? 1 : job_rank);
    for (int i = 6; i < argc; i++) {
        alarm(patience);
        run(argv[i]);
    }
    return MPI_Finalize();
}
