/* ranks: 2. A representation sets the bytes of numbers in a file, and the strides of a view's portable types. */
#include "files.h"

/* More than is converted at a time. */
enum { MANY = 600000 };
static int out[MANY], in[MANY];

static int widen(void *user, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state) {
    (void)type, (void)state;
    for (int i = 0; i < count; i++) ((double *)file)[i] = ((int *)user)[position + i];
    return ((int *)user)[0] < 0 ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static int narrow(void *user, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state) {
    (void)type, (void)state;
    for (int i = 0; i < count; i++) ((int *)user)[position + i] = ((double *)file)[i];
    return MPI_SUCCESS;
}

static int width(MPI_Datatype type, MPI_Aint *extent, void *state) {
    (void)type, (void)state;
    *extent = sizeof(double);
    return MPI_SUCCESS;
}

static void external32(MPI_File file) {
    long longs[2] = {-1 - rank, 0x01020304}, back[3] = {0};
    unsigned char bytes[17], wanted[] = {255, 255, 255, 255, 255, 255, 255, 254, 1, 2, 3, 4, 1, 2, 3, 4};
    MPI_Datatype column;
    MPI_Status status;
    MPI_Aint extent;
    MPI_Type_create_subarray(1, (int[]){2}, (int[]){1}, &rank, MPI_ORDER_C, MPI_LONG, &column);
    view(file, 0, MPI_LONG, column, "external32");
    MPI_File_get_type_extent(file, MPI_LONG, &extent);
    MPI_File_write_all(file, longs, 2, MPI_LONG, MPI_STATUS_IGNORE),
        MPI_File_read_at(file, 0, back, 3, MPI_LONG, &status);
    CHECK(extent == 4 && count_of(&status, MPI_LONG) == 2 && !memcmp(back, longs, sizeof longs));
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    MPI_File_read(file, bytes, sizeof bytes, MPI_BYTE, &status);
    CHECK(count_of(&status, MPI_BYTE) == sizeof wanted && !memcmp(bytes, wanted, sizeof wanted));
}

static void registered(MPI_File file) {
    double last;
    for (int i = 0; i < MANY; i++) out[i] = i + rank;
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "doubles", MPI_INFO_NULL);
    MPI_File_write_ordered(file, out, MANY, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, rank * MANY, in, MANY, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(!memcmp(in, out, sizeof in));
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_File_write_all(file, (int[]){-rank}, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_CONVERSION);
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "unheard", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
    MPI_File_set_view(file, 0, MPI_DOUBLE, MPI_DOUBLE, "native", MPI_INFO_NULL);
    MPI_File_read_at(file, 2 * MANY - 1, &last, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
    CHECK(last == MANY);
}

/* An atomic access is converted in one piece, and this one is longer than any address space. */
static void too_long_to_convert(MPI_File file) {
    MPI_Datatype repeated;
    MPI_Type_vector_c(1LL << 56, 1, 0, MPI_INT, &repeated);
    MPI_Type_commit(&repeated);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
    MPI_File_set_atomicity(file, 1);
    CHECK_CLASS(MPI_File_write(file, &rank, 1, repeated, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
    MPI_Type_free(&repeated);
}

int main(void) {
    start();
    MPI_Register_datarep("doubles", narrow, widen, width, NULL);
    CHECK_CLASS(MPI_Register_datarep("doubles", narrow, widen, width, NULL), MPI_ERR_DUP_DATAREP);
    MPI_File file = scratch("local");
    external32(file), registered(file), too_long_to_convert(file);
    MPI_File_close(&file);
    return finish();
}
