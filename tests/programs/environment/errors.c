/* ranks: 1. An error reaches the right handler with its class and cause, and programs can add their own codes. */
#include "check.h"

static MPI_Comm blamed;
static int calls;

static void note(MPI_Comm *comm, int *code, ...) { blamed = *comm, calls++; }

int main(void) {
    MPI_Errhandler handler, found;
    MPI_Comm comm;
    MPI_Request request;
    char text[MPI_MAX_ERROR_STRING];
    int length, class, code, *last;
    start();
    MPI_Comm_create_errhandler(note, &handler);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_get_errhandler(comm, &found);
    CHECK(found == handler);
    MPI_Errhandler_free(&found);
    MPI_Errhandler_free(&handler);
    CHECK_CLASS(MPI_Send(&rank, 1, MPI_INT, 42, 0, comm), MPI_ERR_RANK);
    CHECK(calls == 1 && blamed == comm);
    MPI_Error_string(MPI_ERR_RANK, text, &length);
    CHECK(strstr(text, "MPI_Send") && strstr(text, "dest is 42"), "%s", text);
    CHECK_CLASS(MPI_Send(&rank, 1, MPI_INT, 0, MPI_ANY_TAG, comm), MPI_ERR_TAG);

    /* A request's error goes to its communicator's handler, even after the free. */
    MPI_Irecv(text, 1, MPI_CHAR, 0, 0, comm, &request);
    MPI_Send("ab", 2, MPI_CHAR, 0, 0, comm);
    MPI_Comm_free(&comm);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK(calls == 3);

    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "too warm");
    MPI_Error_string(code, text, &length);
    MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &length);
    CHECK(class_of(code) == class && class > MPI_ERR_LASTCODE && *last >= class && !strcmp(text, "too warm"));
    CHECK_CLASS(MPI_Remove_error_class(class), MPI_ERR_ARG);
    CHECK(!MPI_Remove_error_string(code) && !MPI_Remove_error_code(code) && !MPI_Remove_error_class(class));
    CHECK_CLASS(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
    return finish();
}
