/* Goes wrong in the way that its argument names. The tests find source lines by the comments at their ends. */
#include "check.h"
#include <poll.h>
#include <pthread.h>
#include <signal.h>

static int value;

static void receive_from(int source) {
    MPI_Recv(&value, 1, MPI_INT, source, 7, WORLD, MPI_STATUS_IGNORE); /* receive */
}

static void *send_late(void *unused) {
    sleep(3);
    MPI_Send(&value, 1, MPI_INT, 1, 7, WORLD);
    return unused;
}

static void *receive_forever(void *unused) {
    receive_from(1 - rank);
    return unused;
}

static void write_through(int *volatile pointer) {
    *pointer = 1; /* fault */
}

static int recurse(int depth) {
    volatile char frame[512];
    frame[0] = (char)depth;
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static void own_handler(int signal) {
    _exit(signal == SIGSEGV ? 42 : 1);
}

static MPI_Comm join(MPI_Session *session) {
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session);
    MPI_Group_from_session_pset(*session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    return comm;
}

/* Rank 1 finalizes its session with a send from rank 0 still to come. */
static int send_to_finalized(void) {
    MPI_Session session;
    MPI_Comm comm = join(&session);
    MPI_Barrier(comm);
    if (rank == 0) MPI_Ssend(&value, 1, MPI_INT, 1, 0, comm);
    MPI_Comm_free(&comm);
    return MPI_Session_finalize(&session);
}

/* Rank 2 finalizes its session, misses messages from rank 0, and opens another. Ranks 0 and 1 wait for each other. */
static int deadlock_after_dropped_frames(void) {
    MPI_Session session;
    MPI_Comm comm = join(&session);
    for (int step = 1; step < 3; step++)
        MPI_Sendrecv_replace(&value, 1, MPI_INT, (rank + step) % 3, 0, (rank + 3 - step) % 3, 0, comm, MPI_STATUS_IGNORE);
    if (rank == 2) MPI_Comm_free(&comm), MPI_Session_finalize(&session), join(&session);
    usleep(500000);
    for (int i = 0; rank == 0 && i < 5; i++) MPI_Send(&value, 1, MPI_INT, 2, 0, comm);
    return MPI_Recv(&value, 1, MPI_INT, 1 - rank, 7, comm, MPI_STATUS_IGNORE);
}

static void probe_and_wait_on_window(void) {
    MPI_Win window;
    int *base;
    MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, WORLD, &base, &window);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Probe(1, 5, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Win_fence(0, window);
    if (rank == 2) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
}

/* Rank 0 has something in each queue, and stays out of every blocking call until its input ends. */
static void keep_queues(int polls) {
    MPI_Request requests[2];
    int sent = 0, found;
    if (rank == 1) {
        MPI_Send(&value, 1, MPI_INT, 0, 3, WORLD);
        receive_from(0);
        MPI_Recv(&value, 1, MPI_INT, 0, 2, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&value, 1, MPI_INT, 0, 1, WORLD);
        return;
    }
    MPI_Irecv(&value, 1, MPI_INT, 1, 1, WORLD, &requests[0]);
    MPI_Issend(&sent, 1, MPI_INT, 1, 2, WORLD, &requests[1]);
    while ((found = poll(&(struct pollfd){.events = POLLIN}, 1, polls ? 1 : -1)) == 0)
        MPI_Test(&requests[0], &found, MPI_STATUS_IGNORE);
    CHECK(found == 1, "the question cut the program's own wait short");
    MPI_Send(&sent, 1, MPI_INT, 1, 7, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Recv(&value, 1, MPI_INT, 1, 3, WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    pthread_t thread;
#define IS(name) (argc > 1 && !strcmp(argv[1], name))
    if (IS("finalized")) return send_to_finalized();
    if (IS("dropped-frames")) return deadlock_after_dropped_frames();
    if (IS("own-handler")) signal(SIGSEGV, own_handler);
    start_at(IS("late-thread") || IS("blocked-threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);

    if (IS("ring")) receive_from((rank + 1) % size);
    if (IS("wrong-tag") && rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 8, WORLD);
    if (IS("wrong-tag") && rank == 1) receive_from(0);
    if (IS("sends")) MPI_Ssend(&value, 1, MPI_INT, 1 - rank, 3, WORLD);
    if (IS("probe-and-window")) probe_and_wait_on_window();
    if (IS("blocked-threads")) pthread_create(&thread, NULL, receive_forever, NULL), receive_from(1 - rank);

    if (IS("late-rank") || IS("polling")) {
        double until = MPI_Wtime() + 3;
        while (rank == 0 && MPI_Wtime() < until) {
            if (IS("polling")) MPI_Iprobe(1, 0, WORLD, &value, MPI_STATUS_IGNORE);
            usleep(1000);
        }
        if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 7, WORLD);
        if (rank == 1) receive_from(0);
    }
    if (IS("late-thread")) {
        if (rank == 0) pthread_create(&thread, NULL, send_late, NULL);
        receive_from(1 - rank);
        if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 7, WORLD);
        if (rank == 0) pthread_join(thread, NULL);
    }
    if (IS("queues") || IS("polled-queues")) keep_queues(IS("polled-queues"));

    if (IS("crash") && rank == 1) printf("last words\n"), write_through(NULL);
    if (IS("half-line") && rank == 1) fprintf(stderr, "last words"), MPI_Abort(WORLD, 7);
    if (IS("all-crash")) signal(SIGTERM, SIG_IGN), MPI_Barrier(WORLD), write_through(NULL);
    if (IS("own-handler") && rank == 1) write_through(NULL);
    if (IS("overflow") && rank == 1) recurse(0);
    if (IS("bad-buffer") && rank == 1) MPI_Send((void *)16, 100, MPI_INT, 0, 0, WORLD); /* bad buffer */
    if (IS("bad-rank") && rank == 1) receive_from(99);

    if (IS("profile")) {
        usleep(rank * 20000);
        for (int i = 0; i < 5; i++) MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    }
    return finish();
}
