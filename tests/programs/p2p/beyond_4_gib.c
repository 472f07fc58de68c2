/* ranks: 2. btl: tcp. The large-count forms send, broadcast and put more than 4 GiB of contiguous bytes. */
#include "check.h"
#include <sys/mman.h>

/* A buffer is a head, one block mapped many times over, and a tail, so it needs little memory. The block's length is no
 * power of two, so an offset that is cut to 32 bits meets other bytes. */
enum { BLOCK = 3 << 20, REPEATS = 1366 };
static const MPI_Count TAIL = (MPI_Count)BLOCK * (1 + REPEATS), LENGTH = TAIL + BLOCK;
static unsigned char *buffer;

static void map_buffer(void) {
    const int access = PROT_READ | PROT_WRITE, file = memfd_create("block", 0);
    buffer = mmap(NULL, LENGTH, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(buffer != MAP_FAILED && ftruncate(file, BLOCK) == 0);
    for (MPI_Count at = BLOCK; at < TAIL; at += BLOCK)
        CHECK(mmap(buffer + at, BLOCK, access, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED);
}

/* Writes a round's bytes into the head, the block and the tail, and counts those that differed. */
static int refill(int round) {
    const MPI_Count parts[] = {0, BLOCK, TAIL};
    int changed = 0;
    for (int part = 0; part < COUNT(parts); part++)
        for (int at = 0; at < BLOCK; at++) {
            unsigned char byte = (unsigned char)(round + 16 * part + at % 251);
            changed += buffer[parts[part] + at] != byte;
            buffer[parts[part] + at] = byte;
        }
    return changed;
}

static void message(void) {
    MPI_Status status;
    MPI_Count count;
    int small;
    if (rank == 0) {
        MPI_Send_c(buffer, LENGTH, MPI_BYTE, 1, 0, WORLD);
        return;
    }
    MPI_Recv_c(buffer, LENGTH, MPI_BYTE, 0, 0, WORLD, &status);
    MPI_Get_count_c(&status, MPI_BYTE, &count);
    MPI_Get_count(&status, MPI_BYTE, &small);
    CHECK(count == LENGTH && small == MPI_UNDEFINED, "the counts are %lld and %d", (long long)count, small);
}

static void broadcast(void) { MPI_Bcast_c(buffer, LENGTH, MPI_BYTE, 0, WORLD); }

static void put(void) {
    MPI_Win win;
    MPI_Win_create_c(buffer, LENGTH, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Put_c(buffer, LENGTH, MPI_BYTE, 1, 0, LENGTH, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

int main(void) {
    void (*const moves[])(void) = {message, broadcast, put};
    start();
    map_buffer();
    for (int round = 0; round < COUNT(moves); round++) {
        if (rank == 0) refill(round);
        moves[round]();
        CHECK(refill(round) == 0, "in round %d", round);
    }
    return finish();
}
