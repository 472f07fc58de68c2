/* ranks: 2. Each constructor selects the right cells, and says how it was made. */
#include "check.h"

enum { CELLS = 64 };

/* Sends one element from an array whose cells hold their indices, and compares what arrives and the type's contents. */
static void expect(MPI_Datatype type, int combiner, int integers, int addresses, int count, const int *wanted) {
    int cells[CELLS], got[CELLS], arrived, found[4];
    MPI_Status status;
    for (int i = 0; i < CELLS; i++) cells[i] = i;
    MPI_Type_commit(&type);
    MPI_Sendrecv(cells, 1, type, 1 - rank, 0, got, CELLS, MPI_INT, 1 - rank, 0, WORLD, &status);
    MPI_Get_count(&status, MPI_INT, &arrived);
    CHECK(arrived == count && !memcmp(got, wanted, count * sizeof(int)), "combiner %d", combiner);
    MPI_Type_get_envelope(type, &found[0], &found[1], &found[2], &found[3]);
    CHECK(found[0] == integers && found[1] == addresses && found[3] == combiner, "combiner %d", combiner);
    MPI_Type_free(&type);
    CHECK(type == MPI_DATATYPE_NULL);
}

static void every_constructor(void) {
    MPI_Datatype type, ints[] = {MPI_INT, MPI_INT, MPI_INT};
    int lengths[] = {2, 0, 1}, places[] = {5, 9, 1}, ragged[] = {5, 6, 1}, even[] = {5, 6, 9, 10, 1, 2};
    MPI_Aint bytes[] = {20, 36, 4};
    MPI_Type_contiguous(2, MPI_INT, &type), expect(type, MPI_COMBINER_CONTIGUOUS, 1, 0, 2, (int[]){0, 1});
    MPI_Type_vector(2, 2, 3, MPI_INT, &type), expect(type, MPI_COMBINER_VECTOR, 3, 0, 4, (int[]){0, 1, 3, 4});
    MPI_Type_create_hvector(2, 1, 0, MPI_INT, &type), expect(type, MPI_COMBINER_HVECTOR, 2, 1, 2, (int[]){0, 0});
    MPI_Type_indexed(3, lengths, places, MPI_INT, &type), expect(type, MPI_COMBINER_INDEXED, 7, 0, 3, ragged);
    MPI_Type_create_hindexed(3, lengths, bytes, MPI_INT, &type), expect(type, MPI_COMBINER_HINDEXED, 4, 3, 3, ragged);
    MPI_Type_create_hindexed(0, NULL, NULL, MPI_INT, &type), expect(type, MPI_COMBINER_HINDEXED, 1, 0, 0, ragged);
    MPI_Type_create_indexed_block(3, 2, places, MPI_INT, &type),
        expect(type, MPI_COMBINER_INDEXED_BLOCK, 5, 0, 6, even);
    MPI_Type_create_hindexed_block(3, 2, bytes, MPI_INT, &type),
        expect(type, MPI_COMBINER_HINDEXED_BLOCK, 2, 3, 6, even);
    MPI_Type_create_struct(3, lengths, bytes, ints, &type), expect(type, MPI_COMBINER_STRUCT, 4, 3, 3, ragged);
    MPI_Type_create_resized(MPI_INT, -4, 12, &type), expect(type, MPI_COMBINER_RESIZED, 0, 2, 1, (int[]){0});
    MPI_Type_dup(MPI_2INT, &type), expect(type, MPI_COMBINER_DUP, 0, 0, 2, (int[]){0, 1});
    MPI_Type_create_subarray(2, (int[]){4, 5}, (int[]){2, 2}, (int[]){1, 3}, MPI_ORDER_FORTRAN, MPI_INT, &type);
    expect(type, MPI_COMBINER_SUBARRAY, 8, 0, 4, (int[]){13, 14, 17, 18});
    MPI_Type_create_darray(2, 1, 1, (int[]){7}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){2}, (int[]){2}, MPI_ORDER_C,
                           MPI_INT, &type);
    expect(type, MPI_COMBINER_DARRAY, 8, 0, 3, (int[]){2, 3, 6});
}

static void contents_outlive_the_old_type(void) {
    MPI_Datatype inner, outer, old;
    MPI_Count large[3], bytes;
    int small, counts[4];
    MPI_Type_contiguous(3, MPI_SHORT, &inner);
    MPI_Type_vector_c(1LL << 33, 2, -5, inner, &outer);
    MPI_Type_free(&inner);
    MPI_Type_get_contents_c(outer, 0, 0, 3, 1, NULL, NULL, large, &old);
    CHECK(large[0] == 1LL << 33 && large[1] == 2 && large[2] == -5);
    MPI_Type_size(old, &small);
    CHECK_CLASS(MPI_Type_free(&old), MPI_SUCCESS);
    CHECK(small == 6);
    MPI_Type_size(outer, &small), MPI_Type_size_c(outer, &bytes);
    CHECK(small == MPI_UNDEFINED && bytes == 12LL << 33);
    CHECK_CLASS(MPI_Type_get_envelope(outer, &counts[0], &counts[1], &counts[2], &counts[3]), MPI_ERR_TYPE);
    MPI_Type_free(&outer);
}

static void indexed_types_give_back_their_lists_whatever_the_old_extent(void) {
    for (MPI_Aint extent = -4; extent <= 4; extent += 4) {
        int ragged[] = {3, 2, 0, 1, 5, -9, 1}, even[] = {3, 2, 5, -9, 1}, got[7];
        MPI_Aint bytes[] = {21, -3, 4}, addresses[3];
        MPI_Datatype item, type, old;
        MPI_Type_create_resized(MPI_INT, 0, extent, &item);
        MPI_Type_indexed(3, ragged + 1, ragged + 4, item, &type);
        MPI_Type_get_contents(type, 7, 0, 1, got, NULL, &old), MPI_Type_free(&type), MPI_Type_free(&old);
        CHECK(!memcmp(got, ragged, sizeof ragged));
        MPI_Type_create_indexed_block(3, 2, even + 2, item, &type);
        MPI_Type_get_contents(type, 5, 0, 1, got, NULL, &old), MPI_Type_free(&type), MPI_Type_free(&old);
        CHECK(!memcmp(got, even, sizeof even));
        MPI_Type_create_hindexed(3, ragged + 1, bytes, item, &type);
        MPI_Type_get_contents(type, 4, 3, 1, got, addresses, &old), MPI_Type_free(&type), MPI_Type_free(&old);
        CHECK(!memcmp(got, ragged, 4 * sizeof(int)) && !memcmp(addresses, bytes, sizeof bytes));
        MPI_Type_free(&item);
    }
}

static void a_long_chain_of_duplicates_is_freed(void) {
    MPI_Datatype type, next;
    MPI_Type_dup(MPI_INT, &type);
    for (int i = 0; i < 100000; i++) MPI_Type_dup(type, &next), MPI_Type_free(&type), type = next;
    CHECK_CLASS(MPI_Type_free(&type), MPI_SUCCESS);
}

static void predefined_types_are_found(void) {
    MPI_Datatype type, again;
    MPI_Status status = {0};
    char name[MPI_MAX_OBJECT_NAME];
    int number;
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &type), MPI_Type_create_f90_real(10, MPI_UNDEFINED, &again);
    MPI_Type_size(type, &number);
    CHECK(type == again && number == 8);
    MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 2, &type), MPI_Type_get_name(type, name, &number);
    CHECK(!strcmp(name, "MPI_INTEGER2"));
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    CHECK(type == MPI_DOUBLE_INT);
    MPI_Status_set_elements(&status, type, 3), MPI_Get_elements(&status, type, &number);
    CHECK(number == 3);
    MPI_Get_count(&status, type, &number);
    CHECK(number == MPI_UNDEFINED);
}

static void mistakes_are_refused(void) {
    MPI_Datatype type = MPI_INT;
    CHECK_CLASS(MPI_Type_free(&type), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Type_vector(1, -1, 1, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_contiguous_c(1LL << 62, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_create_subarray(1, (int[]){4}, (int[]){2}, (int[]){3}, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Send(NULL, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD), MPI_ERR_BUFFER);
    MPI_Type_contiguous(1, MPI_INT, &type);
    CHECK_CLASS(MPI_Send(&rank, 1, type, MPI_PROC_NULL, 0, WORLD), MPI_ERR_TYPE);
    MPI_Type_free(&type);
}

int main(void) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    every_constructor();
    contents_outlive_the_old_type();
    indexed_types_give_back_their_lists_whatever_the_old_extent();
    a_long_chain_of_duplicates_is_freed();
    predefined_types_are_found();
    mistakes_are_refused();
    return finish();
}
