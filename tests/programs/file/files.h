/* What the tests of files share. */
#include "check.h"

static const char *const components[] = {"local", "shared"};

/* Opens a file through a component. The small buffer makes an aggregated call take many rounds. */
static inline MPI_File open_with(const char *component, const char *name, int mode) {
    MPI_Info info;
    MPI_File file = MPI_FILE_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "weft_io", component), MPI_Info_set(info, "cb_buffer_size", "20000");
    CHECK_CLASS(MPI_File_open(WORLD, name, mode, info, &file), MPI_SUCCESS);
    MPI_Info_free(&info);
    return file;
}

/* A new file whose errors end the job, and which its close deletes. */
static inline MPI_File scratch(const char *component) {
    MPI_File file =
        open_with(component, "scratch", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

/* Sets a view, and frees its filetype. */
static inline void view(MPI_File file, MPI_Offset start, MPI_Datatype etype, MPI_Datatype filetype,
                        const char *datarep) {
    MPI_Type_commit(&filetype);
    CHECK_CLASS(MPI_File_set_view(file, start, etype, filetype, datarep, MPI_INFO_NULL), MPI_SUCCESS);
    MPI_Type_free(&filetype);
}

/* `length` elements of every `period`. */
static inline MPI_Datatype cyclic(MPI_Datatype element, int length, MPI_Aint period) {
    MPI_Datatype block, tile;
    MPI_Aint lb, extent;
    MPI_Type_get_extent(element, &lb, &extent);
    MPI_Type_contiguous(length, element, &block), MPI_Type_create_resized(block, 0, period * extent, &tile);
    MPI_Type_free(&block);
    return tile;
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type) {
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}
