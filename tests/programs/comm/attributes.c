/* ranks: 2. Attribute callbacks run at a dup, a free and the finalize, newest first, and may call MPI. */
#include "check.h"

static char deleted[16];
static int refusal = MPI_SUCCESS;

static int copy(MPI_Comm comm, int key, void *state, void *in, void *out, int *keep) {
    *(char **)out = (char *)in + 1;
    *keep = 1;
    return refusal;
}

static int delete(MPI_Comm comm, int key, void *value, void *state) {
    int finalized, got;
    MPI_Finalized(&finalized);
    MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 0, &got, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(!finalized && got == 1 - rank);
    strncat(deleted, value, 1);
    return MPI_SUCCESS;
}

int main(void) {
    MPI_Comm first, second;
    int keys[2], found, *bound, length;
    char *value, name[MPI_MAX_OBJECT_NAME];
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &bound, &found);
    CHECK(found && *bound >= 32767);
    CHECK_CLASS(MPI_Comm_set_attr(WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    MPI_Comm_create_keyval(copy, delete, &keys[0], NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete, &keys[1], NULL);
    CHECK_CLASS(MPI_Type_set_attr(MPI_INT, keys[0], NULL), MPI_ERR_KEYVAL);

    MPI_Comm_dup(WORLD, &first);
    MPI_Comm_set_name(first, "first  ");
    MPI_Comm_get_name(first, name, &length);
    CHECK(!strcmp(name, "first") && length == 5);
    MPI_Comm_set_attr(first, keys[0], "ab");
    MPI_Comm_set_attr(first, keys[1], "c");
    refusal = MPI_ERR_QUOTA;
    CHECK_CLASS(MPI_Comm_dup(first, &second), MPI_ERR_QUOTA);
    refusal = MPI_SUCCESS;
    MPI_Comm_dup(first, &second);
    MPI_Comm_get_attr(second, keys[1], &value, &found);
    CHECK(!found);
    MPI_Comm_set_attr(MPI_COMM_SELF, keys[1], "x");
    MPI_Comm_set_attr(MPI_COMM_SELF, keys[0], "y");
    MPI_Comm_free_keyval(&keys[0]);
    MPI_Comm_free(&second);
    MPI_Comm_free(&first);
    MPI_Finalize();
    CHECK(!strcmp(deleted, "bcayx"), "%s", deleted);
    return wrong != 0;
}
