/* ranks: 2. MPI_T's events reach their callbacks with their data, until the registration is freed. */
#include "check.h"

struct heard {
    int times;
    MPI_Count elements[2], time;
};

static void hear(MPI_T_event_instance event, MPI_T_event_registration registration, MPI_T_cb_safety safety, void *data) {
    struct heard *heard = data;
    MPI_Count first = -1;
    heard->times++;
    MPI_T_event_copy(event, heard->elements);
    CHECK(MPI_T_event_read(event, 0, &first) == MPI_SUCCESS && first == heard->elements[0]);
    CHECK(MPI_T_event_read(event, 2, &first) == MPI_T_ERR_INVALID_INDEX);
    MPI_T_event_get_timestamp(event, &heard->time);
}

static void freed(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *data) { ++*(int *)data; }

static MPI_T_event_registration listen_to(const char *name, int elements, struct heard *heard) {
    int index = -1, count = 1;
    MPI_Datatype types[2] = {MPI_DATATYPE_NULL, MPI_DATATYPE_NULL};
    MPI_Aint places[2];
    MPI_T_event_get_index(name, &index);
    MPI_T_event_get_info(index, NULL, NULL, NULL, types, places, &count, NULL, NULL, NULL, NULL, NULL);
    CHECK(count == elements && types[0] == MPI_COUNT && types[1] == MPI_DATATYPE_NULL, "%s", name);
    MPI_T_event_registration registration;
    MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registration);
    MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, heard, hear);
    return registration;
}

int main(void) {
    struct heard opened = {0}, closing = {0}, errors = {0};
    int provided, times_freed = 0;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    listen_to("mpi_opened", 2, &opened);
    listen_to("mpi_closing", 2, &closing);
    MPI_T_event_registration on_error = listen_to("mpi_error_raised", 1, &errors);

    start();
    CHECK(opened.times == 1 && opened.elements[0] == rank && opened.elements[1] == size && closing.times == 0);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Send(NULL, 0, MPI_INT, size, 0, WORLD);
    CHECK(errors.times == 1 && errors.elements[0] == MPI_ERR_RANK);
    MPI_T_event_handle_free(on_error, &times_freed, freed);
    MPI_Send(NULL, 0, MPI_INT, size, 0, WORLD);
    CHECK(errors.times == 1 && times_freed == 1);
    MPI_Finalize();

    MPI_Count now = 0;
    MPI_T_source_get_timestamp(0, &now);
    CHECK(closing.times == 1 && opened.time < closing.time && closing.time <= now);
    MPI_T_finalize();
    return wrong != 0;
}
