/* MPI_Reduce_local with each predefined operation, on each kind of C type that it takes. A case is OPERATION/TYPE. */
#include "harness.h"

#define INTEGERS(X, op) \
    X(op, int8, int8_t, MPI_INT8_T) X(op, uint8, uint8_t, MPI_UINT8_T) \
    X(op, int16, int16_t, MPI_INT16_T) X(op, uint16, uint16_t, MPI_UINT16_T) \
    X(op, int32, int32_t, MPI_INT32_T) X(op, uint32, uint32_t, MPI_UINT32_T) \
    X(op, int64, int64_t, MPI_INT64_T) X(op, uint64, uint64_t, MPI_UINT64_T)
#define REALS(X, op) \
    X(op, float, float, MPI_FLOAT) X(op, double, double, MPI_DOUBLE) X(op, long_double, long double, MPI_LONG_DOUBLE)
#define COMPLEXES(X, op) \
    X(op, float_complex, float _Complex, MPI_C_FLOAT_COMPLEX) \
    X(op, double_complex, double _Complex, MPI_C_DOUBLE_COMPLEX) \
    X(op, long_double_complex, long double _Complex, MPI_C_LONG_DOUBLE_COMPLEX)
#define BOOLEAN(X, op) X(op, c_bool, _Bool, MPI_C_BOOL)
#define BYTE(X, op) X(op, byte, unsigned char, MPI_BYTE)
#define SCALARS(X) INTEGERS(X, ) REALS(X, ) COMPLEXES(X, ) BOOLEAN(X, ) BYTE(X, )
#define PAIRS(X, op) \
    X(op, short_int, short, MPI_SHORT_INT) X(op, 2int, int, MPI_2INT) X(op, long_int, long, MPI_LONG_INT) \
    X(op, float_int, float, MPI_FLOAT_INT) X(op, double_int, double, MPI_DOUBLE_INT) \
    X(op, long_double_int, long double, MPI_LONG_DOUBLE_INT)

/* Small enough for any type. Only pairs keep the place. */
typedef struct {
    int value, place;
} Element;

#define SCALAR_ACCESS(op, name, T, handle) \
    typedef T type_##name; \
    static void put_##name(void *to, Element new) { *(T *)to = new.value; } \
    static int holds_##name(const void *at, Element right) { return *(const T *)at == (T)right.value; }
#define PAIR_ACCESS(op, name, T, handle) \
    typedef struct { \
        T value; \
        int place; \
    } type_##name; \
    static void put_##name(void *to, Element new) { *(type_##name *)to = (type_##name){new.value, new.place}; } \
    static int holds_##name(const void *at, Element right) { \
        const type_##name *pair = at; \
        return pair->value == right.value && pair->place == right.place; \
    }
SCALARS(SCALAR_ACCESS)
PAIRS(PAIR_ACCESS, )

typedef struct {
    const char *name;
    MPI_Datatype handle;
    size_t size;
    void (*put)(void *, Element);
    int (*holds)(const void *, Element);
} Type;

static Type type_named(const char *name) {
#define TYPE(op, name, T, handle) {#name, handle, sizeof(type_##name), put_##name, holds_##name},
    const Type types[] = {SCALARS(TYPE) PAIRS(TYPE, )}, *type = types;
    while (strcmp(type->name, name)) type++;
    return *type;
}

/* The case's operation, and in `b` what it makes of `a` and `b`. Of equal values, `a` has the lower place. */
static MPI_Op apply(Element a, Element *b) {
    int x = a.value, y = b->value;
#define OPERATION(name, handle, result) \
    if (!strncmp(case_name, name "/", sizeof name)) return *b = result, handle;
    OPERATION("sum", MPI_SUM, (Element){x + y})
    OPERATION("prod", MPI_PROD, (Element){x * y})
    OPERATION("min", MPI_MIN, x <= y ? a : *b)
    OPERATION("max", MPI_MAX, x >= y ? a : *b)
    OPERATION("land", MPI_LAND, (Element){x && y})
    OPERATION("lor", MPI_LOR, (Element){x || y})
    OPERATION("lxor", MPI_LXOR, (Element){!x != !y})
    OPERATION("band", MPI_BAND, (Element){x & y})
    OPERATION("bor", MPI_BOR, (Element){x | y})
    OPERATION("bxor", MPI_BXOR, (Element){x ^ y})
    OPERATION("minloc", MPI_MINLOC, x <= y ? a : *b)
    OPERATION("maxloc", MPI_MAXLOC, x >= y ? a : *b)
    return MPI_OP_NULL;
}

static Element operand(int index, int side) { return (Element){index % (side ? 7 : 11), side}; }

static void reduce_local(size_t bytes) {
    Type type = type_named(strchr(case_name, '/') + 1);
    MPI_Op op = apply(operand(0, 0), &(Element){0});
    int count = bytes / type.size;
    char *in = blank(bytes), *inout = blank(bytes);
    /* With ones, a product that is taken again and again stays an ordinary number. */
    for (int i = 0; i < count; i++) {
        type.put(in + i * type.size, (Element){1});
        type.put(inout + i * type.size, operand(i, 1));
    }
    TIMED(1) MPI_Reduce_local(in, inout, count, type.handle, op);

    for (int i = 0; i < count; i++) {
        type.put(in + i * type.size, operand(i, 0));
        type.put(inout + i * type.size, operand(i, 1));
    }
    MPI_Reduce_local(in, inout, count, type.handle, op);
    for (int i = 0; i < count; i++) {
        Element right = operand(i, 1);
        apply(operand(i, 0), &right);
        expect(type.holds(inout + i * type.size, right));
    }
}

#define CASE(op, name, T, handle) {#op "/" #name, reduce_local, "48000"},
#define ARITHMETIC(op) INTEGERS(CASE, op) REALS(CASE, op) COMPLEXES(CASE, op)
#define ORDERING(op) INTEGERS(CASE, op) REALS(CASE, op)
#define LOGICAL(op) INTEGERS(CASE, op) BOOLEAN(CASE, op)
#define BITWISE(op) INTEGERS(CASE, op) BYTE(CASE, op)

const int thread_level = MPI_THREAD_SINGLE;
const Case cases[] = {
    ARITHMETIC(sum) ARITHMETIC(prod)
    ORDERING(min) ORDERING(max)
    LOGICAL(land) LOGICAL(lor) LOGICAL(lxor)
    BITWISE(band) BITWISE(bor) BITWISE(bxor)
    PAIRS(CASE, minloc) PAIRS(CASE, maxloc)
    {0},
};
