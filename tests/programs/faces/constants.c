/* Compares an MPI's header with Weft's table of constants (values.h is generated), and with what its face does. */
#include "check.h"

/* An MPI makes an optional datatype null if it lacks it. */
#define BITS(name) ((int)(intptr_t)(name))
#define VALUE(name, value)                                                                                             \
    CHECK(BITS(name) == (int)(value) || BITS(name) == BITS(MPI_DATATYPE_NULL), #name " is %#x", BITS(name))
#define OBJECT(name, object, kind, fortran)                                                                            \
    CHECK((void *)(name) == (void *)&object && MPI_##kind##_c2f(name) == fortran && MPI_##kind##_f2c(fortran) == name)

static void status_has_the_headers_layout(void) {
    struct {
        MPI_Status statuses[2];
        int guard;
    } box;
    MPI_Request requests[2];
    short sent[3] = {0}, received[3];
    int count, cancelled;
    MPI_Count elements;
    memset(&box, 0x55, sizeof box);
    MPI_Irecv(received, 3, MPI_SHORT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    MPI_Irecv(received, 3, MPI_SHORT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[1]);
    MPI_Send(sent, 3, MPI_SHORT, 0, 17, WORLD);
    MPI_Waitall(2, requests, box.statuses);
    CHECK(box.statuses[0].MPI_SOURCE == MPI_PROC_NULL && box.statuses[0].MPI_TAG == MPI_ANY_TAG);
    CHECK(box.statuses[1].MPI_SOURCE == 0 && box.statuses[1].MPI_TAG == 17 && box.guard == 0x55555555);
    MPI_Get_count(&box.statuses[1], MPI_SHORT, &count);
    CHECK(count == 3);

    MPI_Status *status = box.statuses;
    MPI_Status_set_elements_x(status, MPI_BYTE, 0x500000003);
    MPI_Status_set_cancelled(status, 1);
    MPI_Get_elements_x(status, MPI_BYTE, &elements);
    MPI_Test_cancelled(status, &cancelled);
    CHECK(elements == 0x500000003 && cancelled);
#if defined OPEN_MPI
    CHECK(status->_ucount == 0x500000003 && status->_cancelled == 1);
#elif defined MPICH_VERSION
    CHECK(status->count_lo == 3 && status->count_hi_and_cancelled == (5 << 1 | 1));
#endif
}

static void special_addresses_are_understood(void) {
    int value = 4, weighted, in, out, none[1];
    MPI_Comm graph;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(value == 4);
    for (int empty = 0; empty < 2; empty++) {
        int *volatile weights = empty ? MPI_WEIGHTS_EMPTY : MPI_UNWEIGHTED;
        MPI_Dist_graph_create_adjacent(WORLD, 0, none, weights, 0, none, weights, MPI_INFO_NULL, 0, &graph);
        MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
        CHECK(weighted == empty);
        MPI_Comm_free(&graph);
    }
#ifdef MPI_BUFFER_AUTOMATIC
    void *buffer;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(&value, 1, MPI_INT, 0, 0, WORLD);
    MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&buffer, &value);
    CHECK(buffer == MPI_BUFFER_AUTOMATIC);
#endif
}

static void the_headers_overhead_is_room_enough(void) {
    enum { LENGTH = 300001 };
    static char space[2 * (LENGTH + MPI_BSEND_OVERHEAD)], message[LENGTH];
    void *buffer;
    int room;
    MPI_Buffer_attach(space, sizeof space);
    for (int i = 0; i < 2; i++) MPI_Bsend(message, LENGTH, MPI_CHAR, 0, 0, WORLD);
    for (int i = 0; i < 2; i++) MPI_Recv(message, LENGTH, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&buffer, &room);
    CHECK(buffer == space && room == sizeof space);
}

static void constants_within_other_values_are_the_headers(void) {
    int *attribute, found, class, code, integers[12];
    MPI_Comm_get_attr(WORLD, MPI_IO, &attribute, &found);
    CHECK(found && *attribute == MPI_ANY_SOURCE);
    MPI_Comm_get_attr(WORLD, MPI_HOST, &attribute, &found);
    CHECK(found && *attribute == MPI_PROC_NULL);
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &attribute, &found);
    CHECK(class > MPI_ERR_LASTCODE && class_of(code) == class && *attribute >= class);

    void *base;
    MPI_Win window;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, &attribute, &found);
    CHECK(found && *attribute == MPI_WIN_FLAVOR_ALLOCATE);
    MPI_Win_get_attr(window, MPI_WIN_MODEL, &attribute, &found);
    CHECK(found && *attribute == MPI_WIN_UNIFIED);
    MPI_Win_free(&window);

    /* 19 is the standard ABI's MPI_DISTRIBUTE_DFLT_DARG, and a block size anywhere else. */
    int given[] = {1, 0, 2, 40, 40, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_DFLT_DARG, 19, 1, 1,
                   MPI_ORDER_FORTRAN};
    MPI_Datatype array, old;
    MPI_Type_create_darray(1, 0, 2, given + 3, given + 5, given + 7, given + 9, given[11], MPI_INT, &array);
    MPI_Type_get_contents(array, 12, 0, 1, integers, NULL, &old);
    CHECK(memcmp(integers, given, sizeof given) == 0 && old == MPI_INT);
    MPI_Type_free(&array);
}

int main(void) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    start_at(MPI_THREAD_SERIALIZED);
    MPI_Get_library_version(version, &length);
    CHECK(strstr(version, "Weft"), "the library is %s", version);
    CHECK(sizeof(MPI_Aint) == 8 && sizeof(MPI_Offset) == 8 && sizeof(MPI_Count) == 8);
    int major, minor;
    MPI_Get_version(&major, &minor);
    CHECK(major >= MPI_VERSION);
#ifdef OPEN_MPI
    CHECK(major == MPI_VERSION && minor == MPI_SUBVERSION);
#endif
#include "values.h"
    status_has_the_headers_layout();
    special_addresses_are_understood();
    the_headers_overhead_is_room_enough();
    constants_within_other_values_are_the_headers();
    return finish();
}
