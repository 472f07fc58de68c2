/* Ways in which programs use messages between two ranks, beyond the plain ping-pong. */
#include "harness.h"

enum { MANY = 2000, PARTITIONS = 8 };
static const double COMPUTED_BYTES_PER_SECOND = 1e10;

/* Ways to take in MANY numbers, each of which has its own tag. */
typedef void Receiver(int *numbers, MPI_Request *requests);

static void post_all(int *numbers, MPI_Request *requests) {
    for (int i = 0; i < MANY; i++) MPI_Irecv(&numbers[i], 1, MPI_INT, peer, i, WORLD, &requests[i]);
}

static void by_waitall(int *numbers, MPI_Request *requests) {
    post_all(numbers, requests);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

static void by_waitany(int *numbers, MPI_Request *requests) {
    post_all(numbers, requests);
    for (int i = 0, which; i < MANY; i++) MPI_Waitany(MANY, requests, &which, MPI_STATUS_IGNORE);
}

static void by_testsome(int *numbers, MPI_Request *requests) {
    post_all(numbers, requests);
    int which[MANY], done;
    for (int left = MANY; left; left -= done) MPI_Testsome(MANY, requests, &done, which, MPI_STATUSES_IGNORE);
}

/* The last comes first, so each probe has to get past all that are still waiting. */
static void by_iprobe(int *numbers, MPI_Request *unused) {
    for (int tag = MANY - 1; tag >= 0; tag--) {
        for (int found = 0; !found;) MPI_Iprobe(peer, tag, WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Recv(&numbers[tag], 1, MPI_INT, peer, tag, WORLD, MPI_STATUS_IGNORE);
    }
}

/* The time is one message's. */
static void many_requests(Receiver *receive) {
    int *numbers = blank(MANY * sizeof *numbers);
    MPI_Request *requests = blank(MANY * sizeof *requests);
    for (int i = 0; rank == 0 && i < MANY; i++) numbers[i] = i + 1;
    TIMED(MANY) {
        if (rank == 0) {
            for (int i = 0; i < MANY; i++) MPI_Isend(&numbers[i], 1, MPI_INT, peer, i, WORLD, &requests[i]);
            MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
        } else {
            receive(numbers, requests);
        }
        MPI_Barrier(WORLD);
    }
    for (int i = 0; i < MANY; i++) expect(numbers[i] == i + 1);
}

static void waitall(size_t unused) { many_requests(by_waitall); }
static void waitany(size_t unused) { many_requests(by_waitany); }
static void testsome(size_t unused) { many_requests(by_testsome); }
static void iprobe(size_t unused) { many_requests(by_iprobe); }

/* A ping-pong of requests that are started again and again: persistent ones, or those with partitions. */
static void restarted(int partitions, size_t bytes) {
    char *out = filled(bytes, rank), *in = blank(bytes);
    MPI_Request by_sender[2];
    if (partitions) {
        bytes -= bytes % partitions;
        MPI_Psend_init(out, partitions, bytes / partitions, MPI_BYTE, peer, 0, WORLD, MPI_INFO_NULL, &by_sender[rank]);
        MPI_Precv_init(in, partitions, bytes / partitions, MPI_BYTE, peer, 0, WORLD, MPI_INFO_NULL, &by_sender[peer]);
    } else {
        MPI_Send_init(out, bytes, MPI_BYTE, peer, 0, WORLD, &by_sender[rank]);
        MPI_Recv_init(in, bytes, MPI_BYTE, peer, 0, WORLD, &by_sender[peer]);
    }
    TIMED(2) {
        for (int sender = 0; sender < 2; sender++) {
            MPI_Start(&by_sender[sender]);
            for (int i = 0; rank == sender && i < partitions; i++) MPI_Pready(i, by_sender[sender]);
            MPI_Wait(&by_sender[sender], MPI_STATUS_IGNORE);
        }
    }
    for (int i = 0; i < 2; i++) MPI_Request_free(&by_sender[i]);
    expect_filled(in, bytes, peer);
}

static void persistent(size_t bytes) { restarted(0, bytes); }
static void partitioned(size_t bytes) { restarted(PARTITIONS, bytes); }

/* Runs of `length` doubles, one every `stride`. */
typedef struct {
    int length, stride;
} Runs;

static size_t place_in(Runs runs, size_t index) { return index / runs.length * runs.stride + index % runs.length; }

static MPI_Datatype type_of(Runs runs, int count) {
    MPI_Datatype type;
    MPI_Type_vector(count / runs.length, runs.length, runs.stride, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* A ping-pong in which each message is sent with one layout and received with another. */
static void reshaped(Runs sent, Runs received, size_t bytes) {
    int count = bytes / sizeof(double);
    count -= count % (sent.length * received.length);
    double *out = blank(place_in(sent, count) * sizeof *out), *in = blank(place_in(received, count) * sizeof *in);
    for (int i = 0; i < count; i++) out[place_in(sent, i)] = 2 * i + rank + 1;
    MPI_Datatype out_type = type_of(sent, count), in_type = type_of(received, count);
    TIMED(2) {
        if (rank == 0) MPI_Send(out, 1, out_type, peer, 0, WORLD);
        MPI_Recv(in, 1, in_type, peer, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(out, 1, out_type, peer, 0, WORLD);
    }
    MPI_Type_free(&out_type);
    MPI_Type_free(&in_type);
    for (int i = 0; i < count; i++) expect(in[place_in(received, i)] == 2 * i + peer + 1);
}

static void vector_to_plain(size_t bytes) { reshaped((Runs){1, 3}, (Runs){1, 1}, bytes); }
static void plain_to_vector(size_t bytes) { reshaped((Runs){1, 1}, (Runs){1, 3}, bytes); }
static void threes_to_fives(size_t bytes) { reshaped((Runs){3, 4}, (Runs){5, 8}, bytes); }

static void sendrecv(size_t bytes) {
    char *out = filled(bytes, rank), *in = blank(bytes);
    TIMED(1) MPI_Sendrecv(out, bytes, MPI_BYTE, peer, 0, in, bytes, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
    expect_filled(in, bytes, peer);
}

static void latency_alloc_mem(size_t bytes) { use_memory(FROM_MPI), latency(bytes); }
static void halo_alloc_mem(size_t bytes) { use_memory(FROM_MPI), halo(bytes); }
static void latency_unaligned(size_t bytes) { use_memory(UNALIGNED), latency(bytes); }

/* The sender stays out of MPI for about as long as the transfer takes, while the receiver waits. The time includes
 * that computation, and is no more than it if the overlap is whole. */
static void overlap(size_t bytes) {
    char *buffer = rank == 0 ? filled(bytes, 0) : blank(bytes);
    MPI_Request request;
    TIMED(1) {
        if (rank == 0) {
            MPI_Isend(buffer, bytes, MPI_BYTE, peer, 0, WORLD, &request);
            for (double end = now() + bytes / COMPUTED_BYTES_PER_SECOND; now() < end;) continue;
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            MPI_Recv(buffer, bytes, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
        }
    }
    expect_filled(buffer, bytes, 0);
}

const int thread_level = MPI_THREAD_SINGLE;
const Case cases[] = {
    {"waitall-2000", waitall, ""},
    {"waitany-2000", waitany, ""},
    {"testsome-2000", testsome, ""},
    {"iprobe-2000", iprobe, ""},
    {"persistent", persistent, "8 40000"},
    {"partitioned", partitioned, "64 600000"},
    {"vector-to-plain", vector_to_plain, "2400 600000"},
    {"plain-to-vector", plain_to_vector, "2400 600000"},
    {"threes-to-fives", threes_to_fives, "2400 600000"},
    {"sendrecv", sendrecv, "40000 150000 600000 4000000"},
    {"halo", halo, "40000 150000 600000 4000000"},
    {"latency-alloc-mem", latency_alloc_mem, "40000 600000 4000000"},
    {"halo-alloc-mem", halo_alloc_mem, "40000 600000"},
    {"latency-unaligned", latency_unaligned, "3001 40001 600001"},
    {"overlap", overlap, "600000 4000000"},
    {0},
};
