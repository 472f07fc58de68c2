/* ranks: 2. btl: tcp. Whichever call one thread is blocked in, another can communicate and make objects. */
#include "check.h"
#include <pthread.h>

/* Each call is made by both ranks, and blocks rank 0 until rank 1 makes it. */
static MPI_Comm comm;
static MPI_Win win;
static MPI_Group world;
static char port[MPI_MAX_PORT_NAME], data[1 << 20];

static void probe(void) {
    MPI_Message message;
    if (rank == 1) MPI_Send(data, 1, MPI_BYTE, 0, 0, comm);
    if (rank == 1) return;
    MPI_Mprobe(1, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(data, 1, MPI_BYTE, &message, MPI_STATUS_IGNORE);
}

static void detach_buffer(void) {
    void *buffer;
    int length;
    if (rank == 1) MPI_Recv(data, sizeof data, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    if (rank == 1) return;
    MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(data, sizeof data, MPI_BYTE, 1, 0, comm);
    MPI_Comm_detach_buffer(comm, &buffer, &length);
}

static void reduce(void) { MPI_Allreduce(MPI_IN_PLACE, data, sizeof data, MPI_BYTE, MPI_BOR, comm); }

static void split(void) {
    MPI_Comm part;
    MPI_Comm_split(comm, 0, 0, &part);
    MPI_Comm_free(&part);
}

static void create_from_group(void) {
    MPI_Comm made;
    MPI_Comm_create_from_group(world, "blocked", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    MPI_Comm_free(&made);
}

static void meet_at_port(void) {
    MPI_Comm_free(&comm);
    (rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &comm);
}

static void disconnect(void) { MPI_Comm_disconnect(&comm); }

static void lock(void) {
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Win_unlock(0, win);
}

static void fence(void) {
    MPI_Win_fence(0, win);
    MPI_Put(data, 1, MPI_BYTE, 1 - rank, 0, 1, MPI_BYTE, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

static void free_window(void) { MPI_Win_free(&win); }

static void open_file(void) {
    MPI_File file;
    CHECK_CLASS(MPI_File_open(comm, "file", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_close(&file);
}

static void (*const calls[])(void) = {
    probe, detach_buffer, reduce, split, create_from_group, lock, fence, free_window, open_file, meet_at_port, disconnect,
};
static _Atomic int entered, left;

static void *block(void *unused) {
    calls[entered++]();
    left++;
    return unused;
}

static void work_beside(void) {
    MPI_Comm own;
    int ranks = 1;
    MPI_Comm_dup(WORLD, &own);
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, own);
    CHECK(ranks == size);
    MPI_Comm_free(&own);
}

int main(void) {
    char *base;
    start_at(MPI_THREAD_MULTIPLE);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_group(WORLD, &world);
    MPI_Win_allocate(1, 1, MPI_INFO_NULL, comm, &base, &win);
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
    if (rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(data, 1, MPI_BYTE, 0, 0, 1, MPI_BYTE, win);
        MPI_Win_flush(0, win);
    }
    MPI_Barrier(WORLD);
    for (int call = 0; call < COUNT(calls); call++) {
        pthread_t thread;
        if (rank == 0) pthread_create(&thread, NULL, block, NULL);
        /* Long enough for the blocked thread to have gone to sleep, as a rule. */
        while (rank == 0 && entered == call) usleep(1000);
        usleep(30000);
        work_beside();
        CHECK(rank == 1 || left == call, "call %d did not block", call);
        MPI_Barrier(WORLD);
        if (rank == 0) pthread_join(thread, NULL);
        else calls[call]();
    }
    return finish();
}
