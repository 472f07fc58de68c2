/* ranks: 1 3. Children get their arguments, hints and parents, and can be merged with them; a failed spawn is an error. */
#include "check.h"

static void work_together(MPI_Comm other, int is_child) {
    int remote, merged_rank, one = 1, total = 0;
    MPI_Comm all;
    MPI_Comm_remote_size(other, &remote);
    MPI_Intercomm_merge(other, is_child, &all);
    MPI_Comm_rank(all, &merged_rank);
    CHECK(merged_rank == rank + (is_child ? remote : 0));
    MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, all);
    CHECK(total == size + remote);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&other);
    CHECK(other == MPI_COMM_NULL);
}

static void be_child(MPI_Comm parent, int argc, char **argv) {
    int *app, found;
    char name[MPI_MAX_OBJECT_NAME], folder[64];
    MPI_Comm_get_name(parent, name, &found);
    CHECK(!strcmp(name, "MPI_COMM_PARENT"));
    MPI_Comm_get_attr(WORLD, MPI_APPNUM, &app, &found);
    CHECK(*app == (size == 3 && rank > 0));
    if (*app == 1) {
        CHECK(argc == 3 && !strcmp(argv[1], "two words") && !strcmp(argv[2], ""));
        CHECK(getcwd(folder, sizeof folder) && !strcmp(folder, "/"));
    } else {
        CHECK(argc == 1);
    }
    work_together(parent, 1);
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL);
}

int main(int argc, char **argv) {
    MPI_Comm other;
    start();
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        be_child(other, argc, argv);
        return finish();
    }

    int codes[3] = {-1, -1, -1}, root = size - 1;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Comm_spawn("./absent", MPI_ARGV_NULL, 2, MPI_INFO_NULL, root, WORLD, &other, codes), MPI_ERR_SPAWN);
    CHECK(class_of(codes[1]) == MPI_ERR_SPAWN && codes[2] == -1);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);

    MPI_Comm_spawn(rank == root ? argv[0] : NULL, MPI_ARGV_NULL, 2, MPI_INFO_NULL, root, WORLD, &other, codes);
    CHECK(codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS && codes[2] == -1);
    work_together(other, 0);

    char *commands[] = {argv[0], argv[0]}, *none[] = {NULL}, *some[] = {"two words", "", NULL};
    char **arguments[] = {none, some};
    int counts[] = {1, 2};
    MPI_Info hints[] = {MPI_INFO_NULL, MPI_INFO_NULL};
    MPI_Info_create(&hints[1]);
    MPI_Info_set(hints[1], "wdir", "/");
    MPI_Comm_spawn_multiple(2, commands, arguments, counts, hints, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&hints[1]);
    work_together(other, 0);
    return finish();
}
