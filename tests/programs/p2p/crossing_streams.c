/* ranks: 2. btl: tcp. Long messages of unlike lengths that cross all arrive, whichever side starts or ends first. */
#include "check.h"

enum { MESSAGES = 3, LONGEST = 700000 };
static int out[MESSAGES][LONGEST], in[MESSAGES][LONGEST];

static int count_of(int sender, int message, int round) {
    static const int counts[] = {70001, LONGEST, 5, 150000, 40000};
    return counts[(round * (1 + sender) + message) % COUNT(counts)];
}

int main(void) {
    start();
    for (int round = 0; round < 20; round++) {
        MPI_Request requests[2 * MESSAGES];
        for (int i = 0; i < MESSAGES; i++) {
            int count = count_of(rank, i, round);
            for (int at = 0; at < count; at++) out[i][at] = at + i + round + rank;
            MPI_Irecv(in[i], LONGEST, MPI_INT, !rank, i, WORLD, &requests[2 * i]);
            requests[2 * i + 1] = MPI_REQUEST_NULL;
            if (round % 3 == rank) MPI_Send(out[i], count, MPI_INT, !rank, i, WORLD);
            else MPI_Isend(out[i], count, MPI_INT, !rank, i, WORLD, &requests[2 * i + 1]);
        }
        MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < MESSAGES; i++)
            for (int at = 0; at < count_of(!rank, i, round); at++) CHECK(in[i][at] == at + i + round + !rank);
    }
    return finish();
}
