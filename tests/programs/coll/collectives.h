/* Runs a test of collectives over communicators, sizes, roots and the blocking, nonblocking and persistent forms. */
#include "check.h"

enum { MAX_RANKS = 64 };

/* The trial in progress. `peers` counts the remote group of an intercommunicator. A leaf gives to or takes from the
 * root, which in an intracommunicator is a leaf too. */
static MPI_Comm comm;
static int trial, me, members, peers, inter, in_place, root, is_root, is_leaf;

#define AT_ROOT(pointer) (is_root ? (pointer) : NULL)

#define IN_FORM(Blocking, Nonblocking, ...)                              \
    do {                                                                 \
        MPI_Request request = MPI_REQUEST_NULL;                          \
        if (trial % 3 == 0) MPI_##Blocking(__VA_ARGS__);                 \
        if (trial % 3 == 1) MPI_##Nonblocking(__VA_ARGS__, &request);    \
        if (trial % 3 == 2) {                                            \
            MPI_##Blocking##_init(__VA_ARGS__, MPI_INFO_NULL, &request); \
            MPI_Start(&request);                                         \
        }                                                                \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                           \
        if (trial % 3 == 2) MPI_Request_free(&request);                  \
    } while (0)

/* `side` tells the groups of an intercommunicator apart. */
static void run_trials_on(MPI_Comm on, int side, void (*test)(int count)) {
    static const int counts[] = {0, 1, 3, 29, 700, 5003, 70001};
    comm = on;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &members);
    MPI_Comm_test_inter(comm, &inter);
    peers = members;
    if (inter) MPI_Comm_remote_size(comm, &peers);
    for (int i = 0; i < COUNT(counts); i++) {
        int large = counts[i] > 10000;
        if (large && comm != WORLD) continue;
        for (int repeat = 0; repeat < (large ? 2 : 6); repeat++, trial++) {
            int rooted_here = !inter || side == trial / 2 % 2;
            root = (trial + trial / 6) % (rooted_here ? members : peers);
            is_root = rooted_here && root == me;
            is_leaf = !inter || !rooted_here;
            if (!is_leaf) root = is_root ? MPI_ROOT : MPI_PROC_NULL;
            in_place = !inter && trial % 2;
            test(counts[i]);
        }
    }
}

static void run_trials(void (*test)(int count)) {
    MPI_Comm shuffled, half, bridge;
    run_trials_on(WORLD, 0, test);
    if (size == 1) return;
    /* Across hosts, this order interleaves them. */
    MPI_Comm_split(WORLD, 0, rank % 2 * size - rank, &shuffled);
    run_trials_on(shuffled, 0, test);
    int border = (size + 1) / 3, side = rank >= border;
    MPI_Comm_split(WORLD, side, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, side ? 0 : border, 0, &bridge);
    run_trials_on(bridge, side, test);
    MPI_Comm_free(&shuffled), MPI_Comm_free(&half), MPI_Comm_free(&bridge);
}
