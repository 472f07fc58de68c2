/* ranks: 3. btl: tcp ofi. Messages of every protocol's size, floods and one-sided updates arrive intact. */
#include "check.h"

enum { LONGEST = 1500001, FLOOD = 3000 };
static unsigned char out[LONGEST], in[2 * LONGEST];

static unsigned char byte(int sender, int length, int at) { return (unsigned char)(sender * 31 + length + at * 7 + (at >> 9)); }

static void shift(int distance, int length, int stride) {
    int to = (rank + distance) % size, from = (rank + size - distance) % size, bad = 0;
    MPI_Datatype spread;
    MPI_Type_vector(length, 1, stride, MPI_BYTE, &spread);
    MPI_Type_commit(&spread);
    for (int at = 0; at < length; at++) out[at] = byte(rank, length, at);
    MPI_Sendrecv(out, length, MPI_BYTE, to, 0, in, 1, spread, from, 0, WORLD, MPI_STATUS_IGNORE);
    for (int at = 0; at < length; at++) bad += in[at * stride] != byte(from, length, at);
    CHECK(bad == 0, "%d of %d bytes from rank %d are wrong", bad, length, from);
    MPI_Type_free(&spread);
}

static void flood(void) {
    static int numbers[FLOOD];
    static MPI_Request requests[FLOOD];
    for (int at = 0; at < FLOOD; at++) {
        numbers[at] = at;
        MPI_Isend(&numbers[at], 1, MPI_INT, (rank + 1) % size, 1, WORLD, &requests[at]);
    }
    for (int at = 0, got; at < FLOOD; at++) {
        MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
        CHECK(got == at);
    }
    MPI_Waitall(FLOOD, requests, MPI_STATUSES_IGNORE);
}

/* Every rank updates every rank, itself too. */
static void accumulate(void) {
    long total = 0, one = 1, old;
    MPI_Win window;
    MPI_Win_create(&total, sizeof total, sizeof total, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (int step = 0; step < 3 * size; step++) {
        MPI_Get_accumulate(&one, 1, MPI_LONG, &old, 1, MPI_LONG, step % size, 0, 1, MPI_LONG, MPI_SUM, window);
        MPI_Win_flush(step % size, window);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    CHECK(total == 3 * size, "the total is %ld", total);
}

int main(void) {
    static const int lengths[] = {0, 8, 5000, 65280, 65281, 131072, 131073, LONGEST};
    start();
    for (int distance = 0; distance < size; distance++) shift(distance, 100, 1);
    for (int at = 0; at < COUNT(lengths); at++) shift(1, lengths[at], 1);
    shift(size - 1, 200000, 2);
    flood();
    accumulate();
    return finish();
}
