! ranks: 2. Components, complex parts and substrings of arrays are buffers of calls that keep them, in the module mpi.
program parts_mpi
  use mpi
  implicit none
  integer :: request, window
  include 'fortran/parts.inc'
end program
