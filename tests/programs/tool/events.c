/* ranks: 2. MPI_T's events reach their callbacks with their data, until the registration is freed. */
#include "check.h"

struct heard {
    int times;
    MPI_Count elements[2], time;
};

static void hear(MPI_T_event_instance event, MPI_T_event_registration registration, MPI_T_cb_safety safety, void *data) {
    struct heard *heard = data;
    MPI_Count first = -1;
    int source = -1;
    heard->times++;
    CHECK(MPI_T_event_get_source(event, &source) == MPI_SUCCESS && source == 0);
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

static void a_category_holds_the_events(void) {
    int category, total, held = -1, indices[8] = {0}, before = -1, after = -2;
    MPI_T_category_changed(&before);
    MPI_T_event_get_num(&total);
    MPI_T_category_get_index("mpi", &category);
    MPI_T_category_get_num_events(category, &held);
    MPI_T_category_get_events(category, COUNT(indices), indices);
    MPI_T_category_changed(&after);
    CHECK(held == total && indices[held - 1] == total - 1 && before == after);
}

static void dropped(MPI_Count count, MPI_T_event_registration registration, int source, MPI_T_cb_safety safety, void *data) {
    CHECK(count == 0, "events were dropped");
}

static void unknown_hints_are_ignored(MPI_T_event_registration registration) {
    const MPI_T_cb_safety safety = MPI_T_CB_REQUIRE_THREAD_SAFE;
    MPI_Info hints, used[2];
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "colour", "red");
    CHECK(MPI_T_event_handle_set_info(registration, hints) == MPI_SUCCESS);
    CHECK(MPI_T_event_callback_set_info(registration, safety, hints) == MPI_SUCCESS);
    MPI_T_event_handle_get_info(registration, &used[0]);
    MPI_T_event_callback_get_info(registration, safety, &used[1]);
    for (int at = 0, keys = -1; at < COUNT(used); at++) CHECK(MPI_Info_get_nkeys(used[at], &keys) == MPI_SUCCESS && !keys);
}

int main(void) {
    struct heard opened = {0}, closing = {0}, errors = {0};
    int provided, times_freed = 0;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    listen_to("mpi_opened", 2, &opened);
    listen_to("mpi_closing", 2, &closing);
    MPI_T_event_registration on_error = listen_to("mpi_error_raised", 1, &errors);
    CHECK(MPI_T_event_set_dropped_handler(on_error, dropped) == MPI_SUCCESS);
    unknown_hints_are_ignored(on_error);
    a_category_holds_the_events();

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
