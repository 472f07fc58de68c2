/* ranks: 2 4. btl: tcp ofi. Accumulates of every form are atomic with each other, and locks exclude. */
#include "flavours.h"
#include <stddef.h>

enum { ROUNDS = 20, ROW = 9001 };

typedef struct {
    long counter, swapped, guarded;
    double row[ROW];
} Cells;

#define AT(field) (w.start[0] + (MPI_Aint)offsetof(Cells, field))

static long add_one(Window w, int way) {
    long one = 1, old = 0, guess;
    if (way == 0) MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, AT(counter), MPI_SUM, w.win);
    if (way == 1) MPI_Get_accumulate(&one, 1, MPI_LONG, &old, 1, MPI_LONG, 0, AT(counter), 1, MPI_LONG, MPI_SUM, w.win);
    if (way == 2) do {
        long next = (guess = old) + 1;
        MPI_Compare_and_swap(&next, &guess, &old, MPI_LONG, 0, AT(counter), w.win);
        MPI_Win_flush_local(0, w.win);
    } while (old != guess);
    MPI_Win_flush(0, w.win);
    return old;
}

static void accumulates(Window w) {
    static double ones[ROW], old[ROW];
    long tickets = 0, swapped_out = 0, total = (long)size * ROUNDS;
    for (int i = 0; i < ROW; i++) ones[i] = 1;
    MPI_Win_lock_all(0, w.win);
    for (int round = 0; round < ROUNDS; round++) {
        long token = 1 + round * size + rank, previous;
        tickets += add_one(w, (round + rank) % 3);
        MPI_Fetch_and_op(&token, &previous, MPI_LONG, 0, AT(swapped), MPI_REPLACE, w.win);
        if (round % 2) MPI_Accumulate(ones, ROW, MPI_DOUBLE, 0, AT(row), ROW, MPI_DOUBLE, MPI_SUM, w.win);
        else MPI_Get_accumulate(ones, ROW, MPI_DOUBLE, old, ROW, MPI_DOUBLE, 0, AT(row), ROW, MPI_DOUBLE, MPI_SUM, w.win);
        MPI_Win_flush(0, w.win);
        swapped_out += previous;
    }
    MPI_Allreduce(MPI_IN_PLACE, &tickets, 1, MPI_LONG, MPI_SUM, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &swapped_out, 1, MPI_LONG, MPI_SUM, WORLD);
    long last;
    MPI_Fetch_and_op(NULL, &last, MPI_LONG, 0, AT(swapped), MPI_NO_OP, w.win);
    MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, old, ROW, MPI_DOUBLE, 0, AT(row), ROW, MPI_DOUBLE, MPI_NO_OP, w.win);
    MPI_Win_unlock_all(w.win);
    CHECK(tickets == total * (total - 1) / 2, "%s: a ticket was given twice", w.name);
    CHECK(swapped_out + last == total * (total + 1) / 2, "%s: a token was lost", w.name);
    for (int i = 0; i < ROW; i++) CHECK(old[i] == total, "%s: element %d is %g", w.name, i, old[i]);
}

/* Enough short accumulates to fill several batches, with long ones between them, take effect in their order. */
static void order(Window w) {
    enum { STEPS = 600, LONG = 100 };
    static double old[STEPS];
    MPI_Aint at = AT(row) + rank * LONG * sizeof(double);
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, w.win);
    for (int step = 0; step < STEPS; step++) {
        static double steps[STEPS + LONG];
        int count = step % 250 ? 1 : LONG;
        steps[step] = step;
        MPI_Accumulate(&steps[step], count, MPI_DOUBLE, 0, at, count, MPI_DOUBLE, MPI_REPLACE, w.win);
        if (count == LONG) MPI_Win_flush_local(0, w.win);
        MPI_Fetch_and_op(NULL, &old[step], MPI_DOUBLE, 0, at, MPI_NO_OP, w.win);
    }
    MPI_Win_unlock_all(w.win);
    for (int step = 0; step < STEPS; step++) CHECK(old[step] == step, "%s: step %d read %g", w.name, step, old[step]);
    MPI_Barrier(WORLD);
}

static void locks(Window w) {
    long value;
    for (int round = 0; round <= ROUNDS; round++) {
        if (round == ROUNDS) MPI_Barrier(WORLD);
        MPI_Win_lock(round == ROUNDS ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
        MPI_Get(&value, 1, MPI_LONG, 0, AT(guarded), 1, MPI_LONG, w.win);
        MPI_Win_flush(0, w.win);
        long next = value + 1;
        /* At the end all hold the shared lock at once. */
        if (round == ROUNDS) MPI_Barrier(WORLD);
        else MPI_Put(&next, 1, MPI_LONG, 0, AT(guarded), 1, MPI_LONG, w.win);
        MPI_Win_unlock(0, w.win);
    }
    CHECK(value == size * ROUNDS, "%s: the guarded counter is %ld", w.name, value);
}

static void test(Window w) {
    accumulates(w);
    order(w);
    locks(w);
}

int main(void) {
    start();
    on_each_flavour(test, sizeof(Cells));
    return finish();
}
