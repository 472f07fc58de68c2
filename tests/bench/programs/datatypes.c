/* Ping-pongs of data that is not contiguous. A case's size is about what one message carries. */
#include "harness.h"

/* Times one element of `type`. `moved` is nonzero at each of the `span` bytes that the type covers. */
static void exchange(MPI_Datatype type, const char *moved, size_t span) {
    unsigned char *out = filled(span, rank), *in = blank(span);
    MPI_Type_commit(&type);
    TIMED(2) round_trip(out, in, 1, type, 0, WORLD);
    MPI_Type_free(&type);
    for (size_t i = 0; i < span; i++) expect(in[i] == (moved[i] ? pattern(i, peer) : 0));
}

static void mark(void *start, size_t bytes) { memset(start, 1, bytes); }

/* Every third double. */
static void vector(size_t bytes) {
    int count = bytes / sizeof(double);
    size_t span = 3 * count * sizeof(double);
    double *moved = blank(span);
    for (int i = 0; i < count; i++) mark(&moved[3 * i], sizeof(double));
    MPI_Datatype type;
    MPI_Type_vector(count, 1, 3, MPI_DOUBLE, &type);
    exchange(type, (char *)moved, span);
}

/* The inside of a face of a cube of doubles that has a layer of ghost cells; `axis` is the face's normal. */
static void face(size_t bytes, int axis) {
    int inside = 1;
    while ((inside + 1) * (inside + 1) * sizeof(double) <= bytes) inside++;
    int edge = inside + 2, sizes[3] = {edge, edge, edge}, part[3] = {inside, inside, inside}, starts[3] = {1, 1, 1};
    part[axis] = 1;
    size_t span = sizeof(double) * edge * edge * edge;
    double *moved = blank(span);
    for (size_t x = 1; x <= (size_t)part[0]; x++)
        for (int y = 1; y <= part[1]; y++) mark(&moved[(x * edge + y) * edge + 1], part[2] * sizeof(double));
    MPI_Datatype type;
    MPI_Type_create_subarray(3, sizes, part, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
    exchange(type, (char *)moved, span);
}

static void face_of_rows(size_t bytes) { face(bytes, 1); }
static void face_of_cells(size_t bytes) { face(bytes, 2); }

/* Runs of 1 to 5 doubles, with gaps of 1 to 7. */
static void indexed(size_t bytes) {
    int count = bytes / (3 * sizeof(double)), end = 0;
    int *lengths = blank(count * sizeof(int)), *starts = blank(count * sizeof(int));
    uint32_t random = 1;
    for (int i = 0; i < count; i++) {
        random = random * 1664525 + 1013904223;
        lengths[i] = 1 + (random >> 8) % 5;
        starts[i] = end + 1 + (random >> 20) % 7;
        end = starts[i] + lengths[i];
    }
    double *moved = blank(end * sizeof(double));
    for (int i = 0; i < count; i++) mark(&moved[starts[i]], lengths[i] * sizeof(double));
    MPI_Datatype type;
    MPI_Type_indexed(count, lengths, starts, MPI_DOUBLE, &type);
    exchange(type, (char *)moved, end * sizeof(double));
}

/* Three of the four fields of each particle. */
static void structs(size_t bytes) {
    typedef struct {
        double position[3], force[3];
        int id;
        char kind;
    } Particle;
    int count = bytes / (3 * sizeof(double) + sizeof(int) + 1), lengths[3] = {3, 1, 1};
    MPI_Aint starts[3] = {offsetof(Particle, position), offsetof(Particle, id), offsetof(Particle, kind)};
    MPI_Datatype kinds[3] = {MPI_DOUBLE, MPI_INT, MPI_CHAR}, fields, particle, type;
    Particle *moved = blank(count * sizeof *moved);
    for (int i = 0; i < count; i++) {
        mark(moved[i].position, sizeof moved->position);
        mark(&moved[i].id, sizeof moved->id);
        mark(&moved[i].kind, sizeof moved->kind);
    }
    MPI_Type_create_struct(3, lengths, starts, kinds, &fields);
    MPI_Type_create_resized(fields, 0, sizeof(Particle), &particle);
    MPI_Type_contiguous(count, particle, &type);
    MPI_Type_free(&fields);
    MPI_Type_free(&particle);
    exchange(type, (char *)moved, count * sizeof *moved);
}

const int thread_level = MPI_THREAD_SINGLE;
const Case cases[] = {
    {"vector", vector, "2400 600000"},
    {"face-of-rows", face_of_rows, "80000"},
    {"face-of-cells", face_of_cells, "80000"},
    {"indexed", indexed, "2400 240000"},
    {"structs", structs, "2900 290000"},
    {0},
};
