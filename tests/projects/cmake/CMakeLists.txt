cmake_minimum_required(VERSION 3.13)
project(finds_mpi C CXX Fortran)
find_package(MPI 5.0 REQUIRED)
if(NOT (MPI_Fortran_HAVE_F77_HEADER AND MPI_Fortran_HAVE_F90_MODULE AND MPI_Fortran_HAVE_F08_MODULE))
  message(FATAL_ERROR "a Fortran binding is missing")
endif()

add_executable(poisson ../../../examples/poisson.c)
target_link_libraries(poisson MPI::MPI_C m)

enable_testing()
add_test(NAME poisson COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 $<TARGET_FILE:poisson> 16)
