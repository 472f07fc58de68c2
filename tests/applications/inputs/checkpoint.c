/* Writes a chunked HDF5 dataset a few times and reads it back. With three or more ranks, the last has no data. */
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 2000, COLUMNS = 500, STEPS = 20 };

int main(int argc, char **argv) {
    static double cells[ROWS][COLUMNS];
    int rank, size, wrong = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    int writers = size > 2 ? size - 1 : size, reads_only = argc > 1;
    hsize_t whole[] = {ROWS, COLUMNS * writers}, mine[] = {ROWS, COLUMNS}, start[] = {0, COLUMNS * rank};
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), layout = H5Pcreate(H5P_DATASET_CREATE),
          together = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL), H5Pset_dxpl_mpio(together, H5FD_MPIO_COLLECTIVE);
    H5Pset_chunk(layout, 2, (hsize_t[]){ROWS / 2, 400}), H5Pset_fill_value(layout, H5T_NATIVE_DOUBLE, &(double){-1});
    hid_t in_file = H5Screate_simple(2, whole, NULL), in_memory = H5Screate_simple(2, mine, NULL);
    hid_t file = reads_only ? H5Fopen("example.h5", H5F_ACC_RDONLY, access)
                            : H5Fcreate("example.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    hid_t set = reads_only ? H5Dopen2(file, "field", H5P_DEFAULT)
                           : H5Dcreate2(file, "field", H5T_NATIVE_DOUBLE, in_file, H5P_DEFAULT, layout, H5P_DEFAULT);
    if (rank < writers) H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, mine, NULL);
    else H5Sselect_none(in_file), H5Sselect_none(in_memory);

    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++) cells[row][column] = row * 10000.0 + start[1] + column;
    for (int step = 0; step < STEPS && !reads_only; step++)
        wrong += H5Dwrite(set, H5T_NATIVE_DOUBLE, in_memory, in_file, together, cells) < 0;
    double (*back)[COLUMNS] = calloc(1, sizeof cells);
    wrong += H5Dread(set, H5T_NATIVE_DOUBLE, in_memory, in_file, together, back) < 0;
    for (int row = 0; row < ROWS && rank < writers; row++)
        for (int column = 0; column < COLUMNS; column++) wrong += back[row][column] != cells[row][column];
    wrong += H5Dclose(set) < 0 || H5Fclose(file) < 0;
    printf("%d wrong\n", wrong);
    MPI_Finalize();
    return wrong != 0;
}
