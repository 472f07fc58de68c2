/* Making and freeing objects. The first of each batch is also used, to show that it works. */
#include "harness.h"

static void expect_working(MPI_Comm comm, int expected_rank) {
    int own, one = 1, members;
    MPI_Comm_rank(comm, &own);
    MPI_Allreduce(&one, &members, 1, MPI_INT, MPI_SUM, comm);
    expect(own == expected_rank && members == ranks);
}

static void comm_dup(size_t unused) {
    MPI_Comm comm;
    TIMED(1) {
        MPI_Comm_dup(WORLD, &comm);
        if (turn == 0) expect_working(comm, rank);
        MPI_Comm_free(&comm);
    }
}

static void comm_split(size_t unused) {
    MPI_Comm comm;
    TIMED(1) {
        MPI_Comm_split(WORLD, 0, -rank, &comm);
        if (turn == 0) expect_working(comm, ranks - 1 - rank);
        MPI_Comm_free(&comm);
    }
}

static void win_allocate(size_t unused) {
    MPI_Win win;
    int *cells;
    TIMED(1) {
        MPI_Win_allocate(4000, sizeof *cells, MPI_INFO_NULL, WORLD, &cells, &win);
        if (turn == 0) {
            cells[999] = -1;
            MPI_Win_fence(0, win);
            MPI_Put(&rank, 1, MPI_INT, peer, 999, 1, MPI_INT, win);
            MPI_Win_fence(0, win);
            expect(cells[999] == peer);
        }
        MPI_Win_free(&win);
    }
}

static void type_commit(size_t unused) {
    MPI_Datatype type;
    TIMED(1) {
        MPI_Type_vector(100, 3, 7, MPI_DOUBLE, &type);
        MPI_Type_commit(&type);
        if (turn == 0) {
            int bytes;
            MPI_Type_size(type, &bytes);
            expect(bytes == 300 * sizeof(double));
        }
        MPI_Type_free(&type);
    }
}

const int thread_level = MPI_THREAD_SINGLE;
const Case cases[] = {
    {"comm-dup", comm_dup, ""},
    {"comm-split", comm_split, ""},
    {"win-allocate", win_allocate, ""},
    {"type-commit", type_commit, ""},
    {0},
};
