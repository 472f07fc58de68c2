/* Each rank writes its number into the file "numbers", or with an argument reads it back. Any error ends the job. */
#include "check.h"

int main(int argc, char **argv) {
    start();
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(WORLD, "numbers", argc > 1 ? MPI_MODE_RDONLY : MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    int number = argc > 1 ? -1 : rank;
    if (argc > 1) MPI_File_read_at_all(file, rank * sizeof number, &number, 1, MPI_INT, MPI_STATUS_IGNORE);
    else MPI_File_write_ordered(file, &number, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(number == rank, "read %d", number);
    MPI_File_close(&file);
    return finish();
}
