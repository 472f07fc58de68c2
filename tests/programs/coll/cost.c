/* Counts what collectives put through btl tcp. With "shares", 32 ranks share no memory: small data must take a
 * logarithmic number of messages, and large data little more than twice its size. "halving" is the same for large data
 * with short shares. With "hosts", each host has three ranks, and the middle one must stay off the network. */
#include "check.h"

enum { RANKS = 32, LOG = 5, LONG = 1 << 14, CALLS = 4, ATTEMPTS = 20 };

static int in[LONG], out[LONG], places[RANKS], zeros[RANKS], counts[RANKS], next[RANKS], previous[RANKS], first[RANKS];
static MPI_Comm comm, bridge;
static MPI_T_pvar_session session;
static MPI_T_pvar_handle frames[2], bytes[2];

/* `count` is the length of the whole vector. */
static int count, share, remote_root;

#define EVERY(X)                                                                                          \
    X(barrier, MPI_Barrier(comm))                                                                         \
    X(bcast, MPI_Bcast(in, count, MPI_INT, 0, comm))                                                      \
    X(reduce, MPI_Reduce(in, out, count, MPI_INT, MPI_SUM, 0, comm))                                      \
    X(allreduce, MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, comm))                                   \
    X(reduce_scatter, MPI_Reduce_scatter_block(in, out, share, MPI_INT, MPI_SUM, comm))                   \
    X(allgather, MPI_Allgather(in, share, MPI_INT, out, share, MPI_INT, comm))                            \
    X(allgatherv, MPI_Allgatherv(in, share, MPI_INT, out, counts, places, MPI_INT, comm))                 \
    X(gather, MPI_Gather(in, share, MPI_INT, out, share, MPI_INT, 0, comm))                               \
    X(scatter, MPI_Scatter(in, share, MPI_INT, out, share, MPI_INT, 0, comm))                             \
    X(alltoall, MPI_Alltoall(in, share, MPI_INT, out, share, MPI_INT, comm))                              \
    X(gatherv, MPI_Gatherv(in, share, MPI_INT, out, counts, places, MPI_INT, 0, comm))                    \
    X(scatterv, MPI_Scatterv(in, counts, places, MPI_INT, out, share, MPI_INT, 0, comm))                  \
    X(alltoallv, MPI_Alltoallv(in, counts, places, MPI_INT, out, counts, places, MPI_INT, comm))          \
    X(scan, MPI_Scan(in, out, count, MPI_INT, MPI_SUM, comm))                                             \
    X(exscan, MPI_Exscan(in, out, count, MPI_INT, MPI_SUM, comm))                                         \
    X(sparse, MPI_Alltoallv(in, next, zeros, MPI_INT, out, previous, zeros, MPI_INT, comm))               \
    X(lopsided, MPI_Reduce_scatter(in, out, first, MPI_INT, MPI_SUM, comm))                               \
    X(inter_gather, MPI_Gather(in, share, MPI_INT, out, share, MPI_INT, remote_root, bridge))             \
    X(inter_scatter, MPI_Scatter(in, share, MPI_INT, out, share, MPI_INT, remote_root, bridge))           \
    X(inter_allgather, MPI_Allgather(in, share, MPI_INT, out, share, MPI_INT, bridge))

#define AS_ENUM(name, call) name,
#define AS_NAME(name, call) #name,
#define AS_CASE(name, call) if (which == name) call;
enum { EVERY(AS_ENUM) ALL };
static const char *names[] = {EVERY(AS_NAME)};

static void set_share(int each) {
    share = each, count = share * size;
    for (int i = 0; i < size; i++) counts[i] = share, places[i] = i * share;
    next[(rank + 1) % size] = previous[(rank + size - 1) % size] = first[0] = count;
}

static MPI_T_pvar_handle counter(const char *name) {
    int index, number;
    MPI_T_pvar_handle handle;
    MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &number);
    CHECK(MPI_T_pvar_start(session, handle) == MPI_SUCCESS, "%s", name);
    return handle;
}

/* Checks what a call sends and what it receives. A rank that is kept waiting sends messages of its own, so it is
 * enough that one attempt stays within the limit. */
static void costs_at_most(int which, MPI_T_pvar_handle *counters, double limit) {
    double excess = 1;
    for (int attempt = 0; attempt < ATTEMPTS && excess > 0; attempt++) {
        unsigned long long sent, received;
        MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES);
        for (int call = 0; call < CALLS; call++) { EVERY(AS_CASE) }
        MPI_T_pvar_read(session, counters[0], &sent);
        MPI_T_pvar_read(session, counters[1], &received);
        excess = (double)(sent > received ? sent : received) / CALLS - limit;
        MPI_Allreduce(MPI_IN_PLACE, &excess, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    }
    CHECK(excess <= 0 || rank > 0, "%s of %d: %g too many", names[which], count, excess);
}

static void with_short_shares(void) {
    set_share(LONG / RANKS);
    for (int which = bcast; which <= allgatherv; which++) costs_at_most(which, bytes, 2.5 * sizeof in);
    for (int which = bcast; which <= allgatherv; which++) costs_at_most(which, frames, 4 * LOG);
}

static void on_one_level(void) {
    MPI_Comm part;
    MPI_Comm_split(WORLD, rank > 0, rank, &part);
    MPI_Intercomm_create(part, 0, WORLD, rank == 0, 0, &bridge);
    remote_root = rank == 0 ? MPI_ROOT : 0;
    set_share(1);
    for (int which = 0; which < ALL; which++) costs_at_most(which, frames, 3 * LOG);
    set_share(LONG / RANKS);
    for (int which = 0; which < ALL; which++) costs_at_most(which, bytes, 2.5 * sizeof in);
    MPI_Comm_free(&part), MPI_Comm_free(&bridge);
}

static void on_two_levels(void) {
    double limit = rank % 3 == 1 ? 0 : 1e9;
    set_share(1);
    for (int which = 0; which <= exscan; which++) costs_at_most(which, frames, limit);
    set_share(LONG / size);
    for (int which = 0; which <= allgatherv; which++) costs_at_most(which, frames, limit);
    costs_at_most(scan, frames, limit);
    /* Consecutive ranks are now on different hosts. */
    MPI_Comm_split(WORLD, 0, rank % 3, &comm);
    set_share(1);
    for (int which = 0; which <= alltoallv; which++) costs_at_most(which, frames, limit);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv) {
    int provided;
    start();
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_session_create(&session);
    frames[0] = counter("btl_tcp_frames_sent"), frames[1] = counter("btl_tcp_frames_received");
    bytes[0] = counter("btl_tcp_bytes_sent"), bytes[1] = counter("btl_tcp_bytes_received");
    comm = WORLD;
    if (!strcmp(argv[1], "shares")) on_one_level();
    if (!strcmp(argv[1], "halving")) with_short_shares();
    if (!strcmp(argv[1], "hosts")) on_two_levels();
    MPI_T_finalize();
    return finish();
}
