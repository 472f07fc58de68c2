/* ranks: 2. Several threads use one file's shared pointer at once, and no record is lost. */
#include "files.h"
#include <pthread.h>

enum { THREADS = 3, RECORDS = 200 };
static MPI_File file;

static void *append(void *unused) {
    for (int i = 1; i <= RECORDS; i++) MPI_File_write_shared(file, &i, 1, MPI_INT, MPI_STATUS_IGNORE);
    return unused;
}

int main(void) {
    static int all[2 * THREADS * RECORDS], tally[RECORDS + 1];
    pthread_t threads[THREADS];
    start_at(MPI_THREAD_MULTIPLE);
    file = scratch("local");
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, append, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    MPI_File_sync(file), MPI_File_read_all(file, all, COUNT(all), MPI_INT, MPI_STATUS_IGNORE), MPI_File_close(&file);
    for (int i = 0; i < COUNT(all); i++) tally[all[i]]++;
    for (int i = 1; i <= RECORDS; i++) CHECK(tally[i] == 2 * THREADS, "record %d", i);
    return finish();
}
