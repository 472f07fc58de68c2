/* ranks: 2. MPI_T lists every variable, a control variable chooses the transport, and its counters see the traffic. */
#include "check.h"

static MPI_T_cvar_handle control(const char *name) {
    int index = -1, count;
    MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
    CHECK(MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS, "%s", name);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    return handle;
}

static MPI_T_pvar_handle counter(MPI_T_pvar_session session, const char *name) {
    int index = -1, count;
    MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
    CHECK(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index) == MPI_SUCCESS, "%s", name);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
    return handle;
}

static unsigned long long reading(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
    unsigned long long value = 12345;
    CHECK(MPI_T_pvar_read(session, handle, &value) == MPI_SUCCESS);
    return value;
}

static void every_control_variable_is_readable(int total) {
    for (int index = 0; index < total; index++) {
        char name[128], item[64], value[4096];
        int length = sizeof name, found, count, items, number;
        MPI_T_enum choices;
        MPI_T_cvar_get_info(index, name, &length, NULL, NULL, &choices, NULL, NULL, NULL, NULL);
        CHECK(length == (int)strlen(name) + 1);
        CHECK(MPI_T_cvar_get_index(name, &found) == MPI_SUCCESS && found == index, "%s", name);
        MPI_T_cvar_handle handle;
        MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
        CHECK(MPI_T_cvar_read(handle, value) == MPI_SUCCESS, "%s", name);
        if (choices != MPI_T_ENUM_NULL) {
            memcpy(&found, value, sizeof found);
            length = sizeof item;
            CHECK(MPI_T_enum_get_info(choices, &items, NULL, NULL) == MPI_SUCCESS && found < items);
            CHECK(MPI_T_enum_get_item(choices, found, &number, item, &length) == MPI_SUCCESS && number == found);
        }
        MPI_T_cvar_handle_free(&handle);
        CHECK(MPI_T_cvar_read(handle, value) == MPI_T_ERR_INVALID_HANDLE);
    }
    CHECK(MPI_T_cvar_get_info(total, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL) == MPI_T_ERR_INVALID_INDEX);
}

static void the_categories_hold_each_variable_once(int controls) {
    int categories, counters, btl, shm, inner[64] = {0}, inside = 0;
    MPI_T_category_get_num(&categories);
    MPI_T_pvar_get_num(&counters);
    for (int index = 0; index < categories; index++) {
        int own_controls, own_counters;
        MPI_T_category_get_info(index, NULL, NULL, NULL, NULL, &own_controls, &own_counters, NULL);
        controls -= own_controls, counters -= own_counters;
    }
    CHECK(controls == 0 && counters == 0);
    MPI_T_category_get_index("btl", &btl);
    MPI_T_category_get_index("btl_shm", &shm);
    MPI_T_category_get_categories(btl, COUNT(inner), inner);
    for (int at = 0; at < COUNT(inner); at++) inside += inner[at] == shm;
    CHECK(inside == 1);
}

static void trade(void) {
    static char out[1000], in[1000];
    MPI_Sendrecv(out, sizeof out, MPI_CHAR, !rank, 0, in, sizeof in, MPI_CHAR, !rank, 0, WORLD, MPI_STATUS_IGNORE);
}

int main(void) {
    int controls, provided, priority = 7;
    char text[1024];
    CHECK(MPI_T_cvar_get_num(&controls) == MPI_T_ERR_NOT_INITIALIZED);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_cvar_get_num(&controls);
    every_control_variable_is_readable(controls);
    the_categories_hold_each_variable_once(controls);

    CHECK(MPI_T_cvar_write(control("btl"), "shn") == MPI_T_ERR_INVALID);
    CHECK(MPI_T_cvar_write(control("btl"), "tcp") == MPI_SUCCESS);
    CHECK(MPI_T_cvar_read(control("btl"), text) == MPI_SUCCESS && strcmp(text, "tcp") == 0);
    CHECK(MPI_T_cvar_write(control("mca_verbose"), &priority) == MPI_T_ERR_CVAR_SET_NEVER);
    start();
    CHECK(MPI_T_cvar_write(control("btl_tcp_priority"), &priority) == MPI_T_ERR_CVAR_SET_NOT_NOW);

    MPI_T_pvar_session session, other;
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_session_create(&other);
    MPI_T_pvar_handle tcp = counter(session, "btl_tcp_bytes_sent"), shm = counter(session, "btl_shm_bytes_sent");
    trade();
    CHECK(reading(session, tcp) == 0);
    MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
    trade();
    MPI_T_pvar_stop(session, tcp);
    unsigned long long sent = reading(session, tcp), taken;
    CHECK(sent >= 1000 && sent < 2000 && reading(session, shm) == 0, "%llu", sent);
    trade();
    CHECK(MPI_T_pvar_readreset(session, tcp, &taken) == MPI_SUCCESS && taken == sent && reading(session, tcp) == 0);
    CHECK(MPI_T_pvar_write(session, tcp, &sent) == MPI_SUCCESS && reading(session, tcp) == sent);
    CHECK(MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES) == MPI_SUCCESS && reading(session, tcp) == 0);
    CHECK(MPI_T_pvar_read(other, tcp, &taken) == MPI_T_ERR_INVALID_HANDLE);
    MPI_T_pvar_session_free(&other);
    CHECK(MPI_T_pvar_read(other, tcp, &taken) == MPI_T_ERR_INVALID_SESSION);

    MPI_T_pvar_start(session, tcp);
    trade();
    MPI_Finalize();
    CHECK(reading(session, tcp) >= 1000, "the count was lost with the instance");
    CHECK(MPI_T_finalize() == MPI_SUCCESS && MPI_T_finalize() == MPI_T_ERR_NOT_INITIALIZED);
    return wrong != 0;
}
