/* Prints which component a file gets, and the hints that it takes. The arguments are keys and values of hints. */
#include "check.h"

int main(int argc, char **argv) {
    const char *keys[] = {"weft_io", "cb_nodes", "striping_unit"};
    char value[MPI_MAX_INFO_VAL];
    MPI_Info given, used;
    MPI_File file;
    start();
    MPI_Info_create(&given), MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    for (int i = 1; i + 1 < argc; i += 2) MPI_Info_set(given, argv[i], argv[i + 1]);
    MPI_File_open(WORLD, "chosen", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, given, &file);
    MPI_File_get_info(file, &used);
    for (int i = 0; i < COUNT(keys); i++) {
        int length = sizeof value, found;
        MPI_Info_get_string(used, keys[i], &length, value, &found);
        if (found && !rank) printf("%s=%s ", keys[i], value);
    }
    MPI_File_close(&file), MPI_Info_free(&given), MPI_Info_free(&used);
    return finish();
}
