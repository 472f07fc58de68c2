/* ranks: 3. A little of everything, with children forked in between. With "sandboxed", the kernel forbids process_vm_*. */
#include "check.h"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { LONG = 300000, SHARED_BYTES = 32 << 20 };

/* As container runtimes do by default. */
static void forbid_single_copy(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog filter = {COUNT(steps), steps};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

static void start_children(void) {
    int status = -1;
    pid_t child = fork();
    if (child == 0) exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(system("true") == 0);
}

static void check_from(const int *data, int count, int from) {
    for (int i = 0; i < count; i++) CHECK(data[i] == from + i);
}

int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "sandboxed")) forbid_single_copy();
    start();
    int next = (rank + 1) % size, last = (rank + size - 1) % size, *out = malloc(LONG * sizeof(int)), *in = malloc(LONG * sizeof(int));
    for (int i = 0; i < LONG; i++) out[i] = rank + i;
    for (int count = 3; count <= LONG; count *= 10) {
        MPI_Request requests[2];
        MPI_Irecv(in, count, MPI_INT, last, 0, WORLD, &requests[0]);
        MPI_Isend(out, count, MPI_INT, next, 0, WORLD, &requests[1]);
        if (count == LONG && argc == 1) start_children();
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        check_from(in, count, last);
        MPI_Allreduce(out, in, count, MPI_INT, MPI_MAX, WORLD);
        check_from(in, count, size - 1);
    }

    MPI_Win window;
    MPI_Win_create(out, LONG * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
    MPI_Get(in, LONG, MPI_INT, next, 0, LONG, MPI_INT, window);
    MPI_Win_unlock(next, window);
    check_from(in, LONG, next);
    MPI_Win_free(&window);

    char *shared;
    MPI_Win_allocate_shared(rank == 0 ? SHARED_BYTES : 0, 1, MPI_INFO_NULL, WORLD, &shared, &window);
    if (rank == 0) memset(shared, 7, SHARED_BYTES);
    MPI_Win_fence(0, window);
    MPI_Aint bytes;
    MPI_Win_shared_query(window, 0, &bytes, &(int){0}, &shared);
    CHECK(bytes == SHARED_BYTES && shared[SHARED_BYTES - 1] == 7);
    MPI_Win_free(&window);
    free(out), free(in);
    return finish();
}
