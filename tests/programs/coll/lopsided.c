/* ranks: 6. MPI_Allgatherv and MPI_Reduce_scatter are right when one rank has nearly all of a long vector. */
#include "check.h"

enum { LONG = 30001 };

int main(void) {
    static int terms[2 * LONG], result[2 * LONG];
    int counts[6], places[6];
    start();
    for (int round = 0; round < size; round++) {
        int total = 0, in_place = round % 2, bad = 0;
        for (int i = 0; i < size; i++) places[i] = total, total += counts[i] = i == round ? LONG : i % 3;
        for (int i = 0; i < total; i++) result[i] = terms[i] = i + rank;
        MPI_Reduce_scatter(in_place ? MPI_IN_PLACE : terms, result, counts, MPI_INT, MPI_SUM, WORLD);
        for (int i = 0; i < counts[rank]; i++) bad += result[i] != (places[rank] + i) * size + size * (size - 1) / 2;

        memcpy(result, terms, sizeof terms);
        MPI_Allgatherv(in_place ? MPI_IN_PLACE : terms + places[rank], counts[rank], MPI_INT, result, counts, places,
                       MPI_INT, WORLD);
        for (int from = 0; from < size; from++)
            for (int i = places[from]; i < places[from] + counts[from]; i++) bad += result[i] != i + from;
        CHECK(!bad, "round %d: %d are wrong", round, bad);
    }
    return finish();
}
