! ranks: 3. Each kind of argument and callback through the module mpi.
program module_mpi
  use mpi
  implicit none
  include 'fortran/calls.inc'
