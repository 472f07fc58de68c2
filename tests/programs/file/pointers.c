/* ranks: 1 4. Individual and shared pointers, in every form of access, and sizes and offsets above 4 GiB. */
#include "files.h"
#include <sys/resource.h>

static void individual(MPI_File file) {
    int out[4] = {rank, rank + 10, rank + 20, rank + 30}, in[6] = {0};
    MPI_Offset at;
    MPI_Request requests[2];
    MPI_Status status;
    view(file, 8 + 4 * rank, MPI_INT, cyclic(MPI_INT, 1, size), "native");
    MPI_File_iwrite_all(file, out, 1, MPI_INT, &requests[0]),
        MPI_File_iwrite_all(file, out + 1, 1, MPI_INT, &requests[1]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_File_write_all_begin(file, out + 2, 2, MPI_INT), MPI_File_write_all_end(file, out + 2, &status);
    MPI_File_sync(file), MPI_File_get_position(file, &at);
    CHECK(at == 4 && count_of(&status, MPI_INT) == 2);
    MPI_File_get_byte_offset(file, 3, &at);
    CHECK(at == 8 + 4 * (3 * size + rank));
    MPI_File_seek(file, -4, MPI_SEEK_END), MPI_File_read_all(file, in, 6, MPI_INT, &status);
    CHECK(count_of(&status, MPI_INT) == 4 && !memcmp(in, out, sizeof out) && !in[4]);
}

static void shared(MPI_File file) {
    int mine[8] = {rank, rank, rank, rank}, all[200], tally[8] = {0}, ordered = size * (size + 1) / 2;
    MPI_Offset at;
    MPI_File_set_size(file, 0), MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_ordered(file, mine, rank + 1, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < 20; i++) MPI_File_write_shared(file, mine, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file), MPI_File_seek_shared(file, -20 * size, MPI_SEEK_CUR), MPI_File_get_position_shared(file, &at);
    CHECK(at == ordered);
    MPI_File_read_at(file, at, all, 20 * size, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < 20 * size; i++) tally[all[i] & 7]++;
    CHECK(tally[rank] == 20);
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    MPI_File_read_ordered_begin(file, all, rank + 1, MPI_INT), MPI_File_read_ordered_end(file, all, MPI_STATUS_IGNORE);
    CHECK(!memcmp(all, mine, (rank + 1) * sizeof(int)));
}

static void large(MPI_File file) {
    static int out[1000], in[1000];
    struct rusage before, after;
    MPI_Datatype blocks;
    MPI_Offset bytes, last = 1000000000 - COUNT(out);
    for (int i = 0; i < COUNT(out); i++) out[i] = i * size + rank;
    getrusage(RUSAGE_SELF, &before);
    MPI_Type_vector(100000000, 10, 20 * size, MPI_INT, &blocks), view(file, 40 * rank, MPI_INT, blocks, "native");
    MPI_File_write_at_all(file, last, out, COUNT(out), MPI_INT, MPI_STATUS_IGNORE), MPI_File_sync(file);
    MPI_File_read_at_all(file, last, in, COUNT(in), MPI_INT, MPI_STATUS_IGNORE), MPI_File_get_size(file, &bytes);
    getrusage(RUSAGE_SELF, &after);
    CHECK(!memcmp(in, out, sizeof in) && bytes == 8000000000LL * size - 40 * size);
    CHECK(after.ru_maxrss - before.ru_maxrss < 32 << 10, "100 million blocks took %ld KiB",
          after.ru_maxrss - before.ru_maxrss);
    MPI_File_set_size(file, 100), MPI_File_preallocate(file, 50), MPI_File_get_size(file, &bytes);
    CHECK(bytes == 100);
    MPI_File_preallocate(file, 5000), MPI_File_get_size(file, &bytes);
    CHECK(bytes == 5000);
}

/* Every rank writes the same strided bytes, and a read must find one writer's. */
static void atomic(MPI_File file) {
    int out[300], in[300];
    for (int i = 0; i < COUNT(out); i++) out[i] = rank;
    view(file, 0, MPI_INT, cyclic(MPI_INT, 1, 300), "native"), MPI_File_set_atomicity(file, 1);
    for (int round = 0; round < 10; round++) {
        MPI_File_write_at(file, 0, out, COUNT(out), MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, in, COUNT(in), MPI_INT, MPI_STATUS_IGNORE);
        CHECK(!memcmp(in, in + 1, sizeof in - sizeof(int)));
    }
}

static void appended(const char *component) {
    MPI_Offset at;
    MPI_Datatype etype, filetype;
    char datarep[MPI_MAX_DATAREP_STRING];
    MPI_File file = open_with(component, "ufs:scratch", MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL);
    MPI_File_write_ordered(file, "ab", 2, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR, "internal", MPI_INFO_NULL);
    MPI_File_get_view(file, &at, &etype, &filetype, datarep);
    CHECK(at == 299 * 1200 + 4 + 2 * size && etype == MPI_CHAR && !strcmp(datarep, "internal"));
    CHECK_CLASS(MPI_File_seek(file, 0, MPI_SEEK_SET), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_File_close(&file);
}

int main(void) {
    start();
    for (int i = 0; i < COUNT(components); i++) {
        MPI_File file = scratch(components[i]);
        individual(file), shared(file), large(file), atomic(file), MPI_File_sync(file), appended(components[i]);
        MPI_File_close(&file);
        CHECK(access("scratch", F_OK) != 0);
        MPI_Barrier(WORLD);
    }
    return finish();
}
