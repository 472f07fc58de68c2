! ranks: 2. Each kind of argument and callback through mpif.h.
program include_file
  implicit none
  include 'mpif.h'
  include 'fortran/calls.inc'
