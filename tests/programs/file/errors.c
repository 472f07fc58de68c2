/* ranks: 3. One rank's failure is every rank's error class, and never a hang or a signal. */
#include "files.h"
#include <sys/resource.h>

static int data[20000];

static int open_error(const char *name, int mode) {
    MPI_File file;
    return MPI_File_open(WORLD, name, mode, MPI_INFO_NULL, &file);
}

static void misuse(const char *component) {
    MPI_File file = scratch(component), reader = open_with(component, "scratch", MPI_MODE_RDONLY);
    MPI_File writer = open_with(component, "scratch", MPI_MODE_WRONLY);
    CHECK_CLASS(open_error("scratch", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR), MPI_ERR_FILE_EXISTS);
    CHECK_CLASS(open_error(rank == 2 ? "missing" : "scratch", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    CHECK_CLASS(open_error("scratch", rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR), MPI_ERR_NOT_SAME);
    CHECK_CLASS(MPI_File_write_all(reader, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY);
    CHECK_CLASS(MPI_File_read(writer, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
    CHECK_CLASS(MPI_File_write_at_all(writer, rank - 1, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_write_at_all(writer, 0, data, rank - 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_COUNT);
    MPI_Datatype null_on_one = rank == 1 ? MPI_DATATYPE_NULL : MPI_INT;
    CHECK_CLASS(MPI_File_write_all(writer, data, 1, null_on_one, MPI_STATUS_IGNORE), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_File_set_view(writer, 0, MPI_INT, null_on_one, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_File_write_at(writer, INT64_MAX - 1, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_set_view(writer, rank - 2, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_set_size(writer, rank), MPI_ERR_NOT_SAME);
    CHECK_CLASS(MPI_File_write_all_end(writer, data, MPI_STATUS_IGNORE), MPI_ERR_IO);
    MPI_File_close(&reader), MPI_File_close(&writer), MPI_File_close(&file);
}

/* The kernel answers a write past this limit with SIGXFSZ. */
static void size_limit(const char *component) {
    struct rlimit old;
    getrlimit(RLIMIT_FSIZE, &old), setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof data, old.rlim_max});
    MPI_File file = scratch(component);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN),
        view(file, 40 * rank, MPI_INT, cyclic(MPI_INT, 10, 10 * size), "native");
    CHECK_CLASS(MPI_File_write_all(file, data, COUNT(data), MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_QUOTA);
    MPI_File_close(&file), setrlimit(RLIMIT_FSIZE, &old);
}

/* Pages that were mapped are gone after another program truncates the file. */
static void truncated(const char *component) {
    MPI_File file = scratch(component);
    MPI_Status status;
    view(file, 40 * rank, MPI_INT, cyclic(MPI_INT, 10, 10 * size), "native");
    for (int round = 0; round < 2; round++) {
        MPI_File_write_at_all(file, 0, data, COUNT(data), MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at_all(file, 0, data, COUNT(data), MPI_INT, &status);
        if (!rank) CHECK(!truncate("scratch", 40 * size));
        MPI_Barrier(WORLD), MPI_File_read_at_all(file, 0, data, COUNT(data), MPI_INT, &status);
        CHECK(count_of(&status, MPI_INT) == 10);
    }
    MPI_File_close(&file);
}

int main(void) {
    start();
    CHECK_CLASS(open_error("missing/file", MPI_MODE_CREATE | MPI_MODE_RDWR), MPI_ERR_NO_SUCH_FILE);
    CHECK_CLASS(open_error(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    CHECK_CLASS(open_error("file", MPI_MODE_CREATE | MPI_MODE_RDONLY), MPI_ERR_AMODE);
    CHECK_CLASS(MPI_File_delete("missing", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    for (int i = 0; i < COUNT(components); i++)
        misuse(components[i]), size_limit(components[i]), truncated(components[i]);
    return finish();
}
