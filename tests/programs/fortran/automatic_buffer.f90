! ranks: 1. MPI_BUFFER_AUTOMATIC of mpi_f08 takes a buffered send, and a detach gives its address back.
program automatic_buffer
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  type(c_ptr) :: detached
  integer :: got, length

  call MPI_Init()
  call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
  call MPI_Bsend(7, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
  call MPI_Recv(got, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
  call PMPI_F_sync_reg(got)
  if (got /= 7) error stop 'a buffered send'
  call MPI_Buffer_detach(detached, length)
  if (.not. c_associated(detached, c_loc(MPI_BUFFER_AUTOMATIC))) error stop 'the detached address'
  call MPI_Finalize()
end program
