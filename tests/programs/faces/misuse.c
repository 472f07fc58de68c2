/* Runs the wrong calls of cases.h, which is generated from the API table: before MPI_Init, after it, and after
 * MPI_Finalize. */
#include "check.h"
#include <stdarg.h>
#include <sys/wait.h>

#ifndef MPI_ERR_ERRHANDLER
#define MPI_ERR_ERRHANDLER MPI_ERR_ARG
#endif

#define OBJECT(type, kind) static type good_##kind, freed_##kind;
OBJECT(MPI_Comm, comm)
OBJECT(MPI_Group, group)
OBJECT(MPI_Datatype, datatype)
OBJECT(MPI_Op, op)
OBJECT(MPI_Info, info)
OBJECT(MPI_Errhandler, errhandler)
OBJECT(MPI_Session, session)
OBJECT(MPI_Win, win)
OBJECT(MPI_File, file)
OBJECT(MPI_Request, request)
OBJECT(MPI_Message, message)
static MPI_Datatype uncommitted;

#define ANY (-1)
#define garbage(type) ((type)(intptr_t)0x1234567)
#define copy_of(handle) memcpy(zeros(), &(__typeof__(handle)){handle}, sizeof(handle))

static void *zeros(void) {
    static int64_t blocks[16][1024];
    static unsigned next;
    return memset(blocks[next++ % 16], 0, sizeof blocks[0]);
}

static void *ones(int wide) {
    static int narrow_ones[] = {1, 1};
    static int64_t wide_ones[] = {1, 1};
    return wide ? (void *)wide_ones : narrow_ones;
}

static void never_called(void) { abort(); }

static char report[2048];
static int reports, reported_object, running;

/* Weft passes the text as a handler's third argument. */
static void note(void *object, int *code, ...) {
    va_list rest;
    va_start(rest, code);
    snprintf(report, sizeof report, "%s", va_arg(rest, const char *));
    va_end(rest);
    reports++, reported_object = *(int *)object;
}

static void judge(const char *call, int code, const char *function, const char *argument, int class, int object) {
    char shown[64];
    snprintf(shown, sizeof shown, "%s=", argument);
    if (class_of(code) != class || reports != 1 || !strstr(report, function) || !strstr(report, shown))
        wrong++, printf("%s: class %d and not %d, %d reports: %s\n", call, class_of(code), class, reports, report);
    if (object != ANY && object != reported_object) wrong++, printf("%s: the handler of %#x ran\n", call, reported_object);
    reports = report[0] = 0;
}

#define REFUSED(call, function, argument, class, object)                                                               \
    running ? judge(#call, call, function, argument, class, (int)(intptr_t)(object)) : (void)0

/* Outside MPI's span every error is fatal, so a child makes the call. */
static int in_child(const char *function) {
    int finalized;
    MPI_Finalized(&finalized);
    const char *awaited = finalized ? "MPI_Finalize" : "MPI_Init";
    int ends[2], status, length = 0, got;
    fflush(stdout);
    if (pipe(ends)) abort();
    if (fork() == 0) return dup2(ends[1], STDERR_FILENO), 1;
    close(ends[1]);
    while ((got = read(ends[0], report + length, sizeof report - 1 - length)) > 0) length += got;
    report[length] = 0;
    close(ends[0]);
    wait(&status);
    if (!WIFEXITED(status) || !WEXITSTATUS(status) || !strstr(report, function) || !strstr(report, awaited))
        wrong++, printf("%s outside MPI's span: status %#x: %s\n", function, status, report);
    return report[0] = 0;
}

/* Only the calls on files return their errors by default. */
static void leave(int code) {
    int length;
    MPI_Error_string(code, report, &length);
    fputs(report, stderr);
    _exit(code != MPI_SUCCESS);
}

#define NEEDS_MPI(call, function) !running && in_child(function) ? leave(call) : (void)0

#include "cases.h"

/* Makes an object twice, so that the good one takes the place of the freed one. */
#define MAKE(kind, make, free)                                                                                         \
    do {                                                                                                               \
        __typeof__(good_##kind) *it = &good_##kind;                                                                    \
        make, freed_##kind = *it, free, make;                                                                          \
    } while (0)

#define HANDLE_ERRORS(Kind, object)                                                                                    \
    do {                                                                                                               \
        MPI_Errhandler handler;                                                                                        \
        MPI_##Kind##_create_errhandler((void *)note, &handler);                                                        \
        MPI_##Kind##_set_errhandler(object, handler);                                                                  \
    } while (0)

static void make_objects(void) {
    static char memory[64];
    int one = 1, mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_Request sending;
    HANDLE_ERRORS(Comm, WORLD);
    HANDLE_ERRORS(File, MPI_FILE_NULL);
    MAKE(comm, MPI_Cart_create(WORLD, 1, &one, &one, 0, it), MPI_Comm_free(it));
    MAKE(group, MPI_Group_incl((MPI_Comm_group(WORLD, it), *it), 1, zeros(), it), MPI_Group_free(it));
    MAKE(datatype, MPI_Type_contiguous(2, MPI_INT, it), MPI_Type_free(it));
    uncommitted = good_datatype, good_datatype = MPI_INT;
    MAKE(op, MPI_Op_create((void *)never_called, 1, it), MPI_Op_free(it));
    good_op = MPI_SUM;
    MAKE(info, MPI_Info_create(it), MPI_Info_free(it));
    MAKE(errhandler, MPI_Comm_create_errhandler((void *)note, it), MPI_Errhandler_free(it));
    MAKE(session, MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, it), MPI_Session_finalize(it));
    MAKE(win, MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, WORLD, it), MPI_Win_free(it));
    MAKE(file, MPI_File_open(WORLD, "file", mode, MPI_INFO_NULL, it), MPI_File_close(it));
    MAKE(request, MPI_Recv_init(memory, 1, MPI_INT, 0, 5, WORLD, it), MPI_Request_free(it));
    for (int i = 0; i < 2; i++) MPI_Isend(&one, 1, MPI_INT, 0, 1, WORLD, &sending), MPI_Request_free(&sending);
    MAKE(message, MPI_Mprobe(0, 1, WORLD, it, MPI_STATUS_IGNORE), MPI_Mrecv(memory, 1, MPI_INT, it, MPI_STATUS_IGNORE));
    HANDLE_ERRORS(Session, good_session);
    HANDLE_ERRORS(Win, good_win);
    MPI_Win_lock_all(0, good_win);
}

int main(void) {
    good_comm = WORLD, good_group = MPI_GROUP_EMPTY, good_datatype = MPI_INT, good_op = MPI_SUM;
    good_info = MPI_INFO_NULL, good_errhandler = MPI_ERRORS_ARE_FATAL;
    run_cases();
    start();
    make_objects();
    running = 1;
    run_cases();
    running = 0;
    MPI_Mrecv(zeros(), 1, MPI_INT, &good_message, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(good_win);
    MPI_Win_free(&good_win);
    MPI_File_close(&good_file);
    MPI_Session_finalize(&good_session);
    MPI_Finalize();
    good_errhandler = MPI_ERRORS_ARE_FATAL;
    run_cases();
    return wrong != 0;
}
