/* The table of the cases in fortran.f90. */
#include "harness.h"

void f08_latency(size_t bytes), f08_exchange(size_t bytes), f08_section(size_t bytes), f08_allreduce(size_t bytes);

const int thread_level = MPI_THREAD_SINGLE;
const Case cases[] = {
    {"latency", f08_latency, "8 600000"},
    {"exchange", f08_exchange, "8 40000"},
    {"array-section", f08_section, "2400 600000"},
    {"allreduce", f08_allreduce, "24 600000"},
    {0},
};
