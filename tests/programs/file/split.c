/* ranks: 4. The parts of a split each have a shared pointer of their own, also for files in one folder. */
#include "files.h"

enum { RECORDS = 10 };

int main(void) {
    MPI_Comm part;
    MPI_File file;
    MPI_Offset bytes;
    start();
    MPI_Comm_split(WORLD, rank % 2, 0, &part);
    MPI_File_open(part, rank % 2 ? "odd" : "even", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    for (int i = 0; i < RECORDS; i++) MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_Barrier(WORLD);
    MPI_File_sync(file), MPI_File_get_size(file, &bytes);
    CHECK(bytes == RECORDS * size / 2 * (MPI_Offset)sizeof(int), "the file has %lld bytes", (long long)bytes);
    MPI_File_close(&file), MPI_Comm_free(&part);
    return finish();
}
