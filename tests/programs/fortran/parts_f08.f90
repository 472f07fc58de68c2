! ranks: 2. Components, complex parts and substrings of arrays are buffers of calls that keep them, in mpi_f08.
program parts_f08
  use mpi_f08
  implicit none
  type(MPI_Request) :: request
  type(MPI_Win) :: window
  include 'fortran/parts.inc'
end program
