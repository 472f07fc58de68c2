/* The table of the cases in python.py, which loads the harness as a library. */
#include "harness.h"

/* python.py sets this. */
void (*python_case)(size_t bytes);

static void in_python(size_t bytes) { python_case(bytes); }

/* As mpi4py asks for. */
const int thread_level = MPI_THREAD_MULTIPLE;
const Case cases[] = {
    {"latency", in_python, "8 600000"},
    {"pickled", in_python, "8 600000"},
    {"allreduce", in_python, "24 600000"},
    {0},
};
