/* Run in a folder on a disk of 1 MiB, without the right to override permissions. */
#include "files.h"
#include <sys/stat.h>

int main(void) {
    static int data[1 << 18];
    MPI_File file;
    start();
    for (int i = 0; i < 8; i++) {
        int length = i & 2 ? 10 : COUNT(data);
        file = scratch(components[i & 1]), MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
        /* A sparse file has the size, but not the room. */
        if (i & 4) MPI_File_set_size(file, sizeof data * size);
        view(file, sizeof(int) * length * rank, MPI_INT, cyclic(MPI_INT, length, length * size), "native");
        for (int again = 0; again < 2; again++)
            CHECK_CLASS(MPI_File_write_at_all(file, 0, data, COUNT(data), MPI_INT, MPI_STATUS_IGNORE),
                        MPI_ERR_NO_SPACE);
        CHECK_CLASS(MPI_File_read_at_all(file, 0, data, COUNT(data), MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
        CHECK_CLASS(MPI_File_preallocate(file, sizeof data * size), MPI_ERR_NO_SPACE);
        MPI_File_close(&file), MPI_Barrier(WORLD);
    }
    mkdir("closed", 0500);
    CHECK_CLASS(MPI_File_open(WORLD, "closed/file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file),
                MPI_ERR_ACCESS);
    return finish();
}
