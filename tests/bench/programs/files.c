/* File access through the page cache. A size is what each rank moves; the ranks' pieces alternate in the file. */
#include "harness.h"

#include <stdio.h>

enum { ROW = 4000, CELL = 40 };
typedef enum { WRITE_ALL, READ_ALL, WRITE_PIECES } Access;

static MPI_File open_file(void) {
    MPI_File file;
    expect(MPI_File_open(WORLD, scratch_file("data"), MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == 0);
    return file;
}

static void view_pieces(MPI_File file, size_t piece, int count) {
    MPI_Datatype type;
    MPI_Type_vector(count, piece, piece * ranks, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    MPI_File_set_view(file, rank * piece, MPI_BYTE, type, "native", MPI_INFO_NULL);
    MPI_Type_free(&type);
}

/* Reads this rank's pieces without MPI, and removes the file. */
static void expect_in_file(const char *data, size_t piece, int count) {
    size_t length = piece * count * ranks;
    char *all = blank(length);
    MPI_Barrier(WORLD);
    FILE *file = fopen(scratch_file("data"), "rb");
    expect(file && fread(all, 1, length, file) == length);
    if (file) fclose(file);
    for (int i = 0; i < count; i++) expect(!memcmp(all + (i * ranks + rank) * piece, data + i * piece, piece));
    MPI_Barrier(WORLD);
    if (rank == 0) remove(scratch_file("data"));
    MPI_Barrier(WORLD);
}

static void move(Access access, size_t piece, size_t wanted) {
    int count = wanted > piece ? wanted / piece : 1, bytes = count * piece;
    char *out = filled(bytes, rank), *in = blank(bytes);
    MPI_File file = open_file();
    if (access == WRITE_PIECES) {
        TIMED(1) for (int i = 0; i < count; i++) {
            MPI_File_write_at(file, (i * ranks + rank) * piece, out + i * piece, piece, MPI_BYTE, MPI_STATUS_IGNORE);
        }
    } else {
        view_pieces(file, piece, count);
        MPI_File_write_at_all(file, 0, out, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    }
    if (access == WRITE_ALL) TIMED(1) MPI_File_write_at_all(file, 0, out, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    if (access == READ_ALL) {
        TIMED(1) MPI_File_read_at_all(file, 0, in, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
        expect_filled(in, bytes, rank);
    }
    MPI_File_close(&file);
    expect_in_file(out, piece, count);
}

static void write_blocks(size_t bytes) { move(WRITE_ALL, bytes, bytes); }
static void read_blocks(size_t bytes) { move(READ_ALL, bytes, bytes); }
static void write_rows(size_t bytes) { move(WRITE_ALL, ROW, bytes); }
static void read_rows(size_t bytes) { move(READ_ALL, ROW, bytes); }
static void write_cells(size_t bytes) { move(WRITE_ALL, CELL, bytes); }
static void read_cells(size_t bytes) { move(READ_ALL, CELL, bytes); }
static void write_independent(size_t bytes) { move(WRITE_PIECES, ROW, bytes); }

static void open_close(size_t unused) {
    TIMED(1) {
        MPI_File file = open_file();
        MPI_File_close(&file);
    }
    expect_in_file("", 0, 0);
}

const int thread_level = MPI_THREAD_SINGLE;
const Case cases[] = {
    {"write-blocks", write_blocks, "4000000"},
    {"read-blocks", read_blocks, "4000000"},
    {"write-rows", write_rows, "4000000"},
    {"read-rows", read_rows, "4000000"},
    {"write-cells", write_cells, "1000000"},
    {"read-cells", read_cells, "1000000"},
    {"write-independent", write_independent, "400000"},
    {"open-close", open_close, ""},
    {0},
};
