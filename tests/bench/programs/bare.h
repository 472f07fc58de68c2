/* Puts bare loops over shared memory or a socket in the place of the calls that the cases time. They match,
 * check and queue nothing, and know only the patterns of the benchmark, so they show what the machine allows. */
#ifndef BARE_H
#define BARE_H

#include "harness.h"

/* What a receiver does with the bytes: `into` becomes them, or their sum with `own`. */
typedef enum { COPY, ADD_DOUBLES, ADD_INTEGERS } Use;

/* bare_messages.c or bare_sockets.c: between the two ranks of a pair. */
extern const int bare_shares_memory;
void bare_send(const void *out, size_t bytes);
void bare_receive(void *into, size_t bytes, Use use, const void *own);

/* bare_rounds.c: among all ranks at once. */
void bare_barrier(void);
void bare_allreduce(const void *own, void *sums, size_t bytes, Use use);
void bare_allgather(const void *own, void *all, size_t bytes);
void bare_alltoall(const void *out, void *in, size_t bytes);
void bare_defer(const void *buffer, size_t bytes, int other, int tag, int sends);
void bare_finish_deferred(void);

/* bare_windows.c */
void bare_open(size_t bytes, void *base, int is_mapped, MPI_Win *win);
void bare_put(const void *out, size_t bytes, Use use);
void bare_get(void *in, size_t bytes);
void bare_get_accumulate(const void *out, void *in, size_t bytes);
void bare_flush(void);
void bare_fence(void);
long bare_next_batch(int operations);

/* bare_memory.c */
enum { LINE = 64, IN_LINE = LINE - sizeof(long) };
typedef struct {
    _Alignas(2 * LINE) _Atomic long stamp;
    char bytes[IN_LINE];
} Line;
/* Zeroed memory that all ranks share under this name. */
void *bare_map(const char *name, size_t bytes);
void bare_await(Line *line, long stamp);
void bare_use(void *into, const void *bytes, size_t count, Use use, const void *own);
void bare_prefetch_for_writing(const void *line);

#ifndef HARNESS_ITSELF
#define SIZE_OF(type) ((type) == MPI_DOUBLE ? 8 : (type) == MPI_BYTE ? 1 : 4)
#define SUM_OF(type) ((type) == MPI_DOUBLE ? ADD_DOUBLES : ADD_INTEGERS)

#define MPI_Send(out, count, type, ...) bare_send(out, (count) * SIZE_OF(type))
#define MPI_Recv(in, count, type, ...) bare_receive(in, (count) * SIZE_OF(type), COPY, NULL)
#define MPI_Isend(out, bytes, type, to, tag, comm, request) ((void)(request), bare_defer(out, bytes, to, tag, 1))
#define MPI_Irecv(in, bytes, type, from, tag, comm, request) ((void)(request), bare_defer(in, bytes, from, tag, 0))
#define MPI_Waitall(...) bare_finish_deferred()

#define MPI_Barrier(comm) bare_barrier()
#define MPI_Allreduce(own, sums, count, type, ...) bare_allreduce(own, sums, (count) * SIZE_OF(type), SUM_OF(type))
#define MPI_Allgather(own, bytes, type, all, ...) bare_allgather(own, all, bytes)
#define MPI_Alltoall(out, bytes, type, in, ...) bare_alltoall(out, in, bytes)
#define MPI_Bcast(data, bytes, type, root, comm) \
    ((root) == rank ? bare_send(data, bytes) : bare_receive(data, bytes, COPY, NULL))
#define MPI_Reduce(own, sums, count, type, op, root, comm) \
    ((root) == rank ? bare_receive(sums, (count) * 8, ADD_DOUBLES, own) : bare_send(own, (count) * 8))

#define MPI_Win_allocate(bytes, unit, info, comm, base, win) bare_open(bytes, base, 1, win)
#define MPI_Win_create(base, bytes, unit, info, comm, win) bare_open(bytes, base, 0, win)
#define MPI_Put(out, bytes, ...) bare_put(out, bytes, COPY)
#define MPI_Get(in, bytes, ...) bare_get(in, bytes)
#define MPI_Accumulate(out, count, ...) bare_put(out, (count) * 8, ADD_DOUBLES)
#define MPI_Get_accumulate(out, count, type, in, ...) bare_get_accumulate(out, in, (count) * 8)
#define MPI_Win_flush(...) bare_flush()
#define MPI_Win_fence(...) bare_fence()
#define next_batch bare_next_batch
#endif

#endif
