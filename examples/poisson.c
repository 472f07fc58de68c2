/* Solves -laplace(u) = f on the unit square by conjugate gradients, and checks the answer against the exact one.
 *
 * Each rank owns a strip of rows. A step trades edge rows with its two neighbours and sums two dot products.
 *
 *     mpicc -O2 poisson.c -o poisson -lm && mpirun -n 4 ./poisson [POINTS_PER_SIDE]
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int side;        /* interior points in each direction */
static int first, rows; /* this rank's strip */
static int above, below;

/* A field has a border of one point around the strip: the boundary's zeros, or a neighbour's edge row. */
#define AT(field, i, j) (field)[(size_t)((i) + 1) * (side + 2) + (j) + 1]
#define EACH_POINT for (int i = 0; i < rows; i++) for (int j = 0; j < side; j++)

static double *new_field(void) {
    double *field = calloc((size_t)(rows + 2) * (side + 2), sizeof *field);
    if (!field) MPI_Abort(MPI_COMM_WORLD, 1);
    return field;
}

static double position(int index) { return (index + 1.0) / (side + 1); }

/* The solution is bump(x) * bump(y). */
static double bump(double x) { return x * (1 - x) * exp(x); }
static double bump_curvature(double x) { return -x * (3 + x) * exp(x); }

static void apply_laplacian(double *in, double *out) {
    MPI_Sendrecv(&AT(in, 0, 0), side, MPI_DOUBLE, above, 0, &AT(in, rows, 0), side, MPI_DOUBLE, below, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&AT(in, rows - 1, 0), side, MPI_DOUBLE, below, 0, &AT(in, -1, 0), side, MPI_DOUBLE, above, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EACH_POINT {
        double around = AT(in, i - 1, j) + AT(in, i + 1, j) + AT(in, i, j - 1) + AT(in, i, j + 1);
        AT(out, i, j) = (4 * AT(in, i, j) - around) * (side + 1) * (side + 1);
    }
}

static double dot(const double *a, const double *b) {
    double sum = 0;
    EACH_POINT sum += AT(a, i, j) * AT(b, i, j);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

/* Returns the number of steps. */
static int solve(double *u) {
    double *residual = new_field(), *direction = new_field(), *image = new_field();
    EACH_POINT {
        double x = position(first + i), y = position(j);
        AT(direction, i, j) = AT(residual, i, j) = -(bump_curvature(x) * bump(y) + bump(x) * bump_curvature(y));
    }
    double norm = dot(residual, residual), goal = norm * 1e-20;
    int steps = 0;
    for (; norm > goal && steps < 10 * side; steps++) {
        apply_laplacian(direction, image);
        double length = norm / dot(direction, image), previous = norm;
        EACH_POINT {
            AT(u, i, j) += length * AT(direction, i, j);
            AT(residual, i, j) -= length * AT(image, i, j);
        }
        norm = dot(residual, residual);
        EACH_POINT AT(direction, i, j) = AT(residual, i, j) + norm / previous * AT(direction, i, j);
    }
    free(residual), free(direction), free(image);
    return steps;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    side = argc > 1 ? atoi(argv[1]) : 128;
    if (side < size) {
        if (rank == 0) fprintf(stderr, "poisson: %d ranks need at least %d points per side\n", size, size);
        MPI_Finalize();
        return 2;
    }
    first = (int)((long)side * rank / size);
    rows = (int)((long)side * (rank + 1) / size) - first;
    above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;

    double *u = new_field(), error = 0;
    int steps = solve(u);
    EACH_POINT error = fmax(error, fabs(AT(u, i, j) - bump(position(first + i)) * bump(position(j))));
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    free(u);

    /* The five-point stencil is exact to the square of the spacing. */
    int right = steps < 10 * side && error < 0.5 * position(0) * position(0);
    if (rank == 0)
        printf("%d x %d points on %d ranks: %d steps, largest error %.2e: %s\n", side, side, size, steps, error,
               right ? "correct" : "WRONG");
    MPI_Finalize();
    return !right;
}
