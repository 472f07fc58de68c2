/* ranks: 2. Info objects, MPI_Alloc_mem, the clock and the version queries give what the standard says. */
#include "check.h"

static char text[MPI_MAX_INFO_VAL + 1];

static const char *value_of(MPI_Info info, const char *key) {
    int length = sizeof text, found;
    MPI_Info_get_string(info, key, &length, text, &found);
    return found ? text : "missing";
}

int main(void) {
    MPI_Info info, copy;
    int major, minor, length = 3, found;
    char *memory;
    MPI_Get_version(&major, &minor);
    CHECK(major == 5 && minor == 0);
    MPI_Info_create(&info);
    MPI_Info_set(info, "colour", "red");
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "8192");
    MPI_Info_set(info, "colour", "ochre");
    MPI_Info_get_string(info, "colour", &length, text, &found);
    CHECK(found && length == 6 && !strcmp(text, "oc"));
    start();
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(copy, "colour");
    CHECK_CLASS(MPI_Info_delete(copy, "colour"), MPI_ERR_INFO_NOKEY);
    CHECK(!strcmp(value_of(info, "colour"), "ochre") && !strcmp(value_of(MPI_INFO_ENV, "maxprocs"), "2"));
    MPI_Abi_get_info(&copy);
    CHECK(atoi(value_of(copy, "mpi_aint_size")) == sizeof(MPI_Aint));

    for (MPI_Aint bytes = 1; bytes < 1 << 22; bytes *= 37) {
        MPI_Alloc_mem(bytes, info, &memory);
        CHECK((uintptr_t)memory % 8192 == 0);
        memset(memory, 1, bytes);
        CHECK_CLASS(MPI_Free_mem(memory), MPI_SUCCESS);
    }
    CHECK_CLASS(MPI_Free_mem(memory), MPI_ERR_BASE);
    CHECK_CLASS(MPI_Alloc_mem((MPI_Aint)1 << 60, MPI_INFO_NULL, &memory), MPI_ERR_NO_MEM);

    double before = MPI_Wtime();
    usleep(1000);
    CHECK(MPI_Wtime() - before >= 1e-3 && MPI_Wtick() > 0);
    return finish();
}
