/* ranks: 1. Packing keeps to its buffer, and external32 has the standard's bytes. */
#include "check.h"

typedef struct {
    short tag;
    long number;
    long double real;
} Record;

int main(void) {
    static Record out = {0x0102, -2, -1.5L}, in;
    unsigned char packed[64], external[22] = {1, 2, 0xff, 0xff, 0xff, 0xfe, 0xbf, 0xff, 0x80};
    MPI_Aint places[3], end = 0, needed;
    MPI_Datatype absolute;
    int position = 3;
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Get_address(&out.tag, &places[0]), MPI_Get_address(&out.number, &places[1]),
        MPI_Get_address(&out.real, &places[2]);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, places, (MPI_Datatype[]){MPI_SHORT, MPI_LONG, MPI_LONG_DOUBLE},
                           &absolute);
    MPI_Type_commit(&absolute);
    void *moved = (void *)MPI_Aint_diff((MPI_Aint)&in, (MPI_Aint)&out);

    CHECK_CLASS(MPI_Pack(MPI_BOTTOM, 1, absolute, packed, 28, &position, WORLD), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Pack(MPI_BOTTOM, 1, absolute, packed, 29, &position, WORLD), MPI_SUCCESS);
    CHECK(position == 29);
    position = 3;
    MPI_Unpack(packed, 29, &position, moved, 1, absolute, WORLD);
    CHECK(in.tag == out.tag && in.number == out.number && in.real == out.real);

    MPI_Pack_external_size("external32", 1, absolute, &needed);
    MPI_Pack_external("external32", MPI_BOTTOM, 1, absolute, packed, sizeof packed, &end);
    CHECK(needed == sizeof external && end == needed && !memcmp(packed, external, sizeof external));
    in = (Record){0}, end = 0;
    MPI_Unpack_external("external32", external, sizeof external, &end, moved, 1, absolute);
    CHECK(in.tag == out.tag && in.number == out.number && in.real == out.real);
    CHECK_CLASS(MPI_Pack_external_size("external64", 1, absolute, &needed), MPI_ERR_UNSUPPORTED_DATAREP);
    MPI_Type_free(&absolute);
    return finish();
}
