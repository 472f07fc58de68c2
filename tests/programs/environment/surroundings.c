/* ranks: 2. Info objects, MPI_Alloc_mem, the clock and the version queries give what the standard says. */
#include "check.h"

static char text[MPI_MAX_INFO_VAL + 1];

static const char *value_of(MPI_Info info, const char *key) {
    int length = sizeof text, found;
    MPI_Info_get_string(info, key, &length, text, &found);
    return found ? text : "missing";
}

/* The library knows Fortran's types from the start, so a program can only confirm them, once. */
static void fortran_facts_cannot_be_changed(void) {
    MPI_Info facts;
    int truth = 7, falsehood = 7, is_set = 0;
    MPI_Abi_get_fortran_booleans(sizeof truth, &truth, &falsehood, &is_set);
    CHECK(is_set && truth == 1 && falsehood == 0);
    CHECK_CLASS(MPI_Abi_set_fortran_booleans(sizeof truth, &(int){-1}, &falsehood), MPI_ERR_ABI);
    CHECK_CLASS(MPI_Abi_set_fortran_booleans(sizeof truth, &truth, &falsehood), MPI_SUCCESS);
    CHECK_CLASS(MPI_Abi_set_fortran_booleans(sizeof truth, &truth, &falsehood), MPI_ERR_ABI);
    MPI_Abi_get_fortran_info(&facts);
    CHECK(!strcmp(value_of(facts, "mpi_integer_size"), "4"));
    MPI_Info_set(facts, "mpi_integer_size", "8");
    CHECK_CLASS(MPI_Abi_set_fortran_info(facts), MPI_ERR_ABI);
    MPI_Info_delete(facts, "mpi_integer_size");
    CHECK_CLASS(MPI_Abi_set_fortran_info(facts), MPI_SUCCESS);
    CHECK_CLASS(MPI_Abi_set_fortran_info(facts), MPI_ERR_ABI);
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
    fortran_facts_cannot_be_changed();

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
