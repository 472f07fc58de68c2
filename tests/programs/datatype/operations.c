/* ranks: 3. Reductions agree with C's arithmetic, and a user's function sees its elements laid out as its own. */
#include "check.h"
#include <stddef.h>

typedef struct {
    char unsent;
    double digits;
    int length;
} Word;

static void concatenate(void *left, void *right, int *count, MPI_Datatype *type) {
    (void)type;
    for (Word *a = left, *b = right; a < (Word *)left + *count; a++, b++) {
        double shifted = a->digits;
        for (int i = 0; i < b->length; i++) shifted *= 10;
        b->digits += shifted, b->length += a->length;
    }
}

int main(void) {
    start();
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    long double third = 1.0L / 3, product = 7.1L;
    MPI_Reduce_local(&third, &product, 1, MPI_LONG_DOUBLE, MPI_PROD);
    CHECK(product == third * 7.1L);
    struct {
        short value;
        int index;
    } mine[2] = {{-4, 9}, {5, 1}}, best[2] = {{-4, 11}, {6, 2}};
    MPI_Reduce_local(mine, best, 2, MPI_SHORT_INT, MPI_MAXLOC);
    CHECK(best[0].index == 9 && best[1].value == 6 && best[1].index == 2);
    CHECK_CLASS(MPI_Reduce_local(&third, &product, 1, MPI_LONG_DOUBLE, MPI_BAND), MPI_ERR_OP);
    CHECK_CLASS(MPI_Reduce_local(&third, &product, 1, MPI_LONG_DOUBLE, MPI_REPLACE), MPI_ERR_OP);

    static Word words[5000];
    MPI_Datatype fields, word;
    MPI_Op op;
    int commutes;
    MPI_Aint places[] = {offsetof(Word, digits), offsetof(Word, length)};
    MPI_Type_create_struct(2, (int[]){1, 1}, places, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &fields);
    MPI_Type_create_resized(fields, 0, sizeof(Word), &word), MPI_Type_commit(&word);
    MPI_Op_create(concatenate, 0, &op), MPI_Op_commutative(op, &commutes);
    CHECK(!commutes);
    for (int i = 0; i < COUNT(words); i++) words[i] = (Word){'x', rank + 1, 1};
    MPI_Allreduce(MPI_IN_PLACE, words, COUNT(words), word, op, WORLD);
    for (int i = 0; i < COUNT(words); i++) CHECK(words[i].unsent == 'x' && words[i].digits == 123, "word %d", i);
    MPI_Op_free(&op), MPI_Type_free(&word), MPI_Type_free(&fields);
    return finish();
}
