! ranks: 2. Typed handles, statuses, callbacks and special variables of mpi_f08, without ierror.
module callbacks
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
contains
  subroutine multiply(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    real, pointer :: input(:), output(:)
    call c_f_pointer(invec, input, [len])
    call c_f_pointer(inoutvec, output, [len])
    if (datatype == MPI_REAL) output = output * input
  end subroutine
end module

program module_f08
  use callbacks
  implicit none
  type(MPI_Comm) :: comm
  type(MPI_Op) :: op
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: statuses(2)
  type(c_ptr) :: memory
  integer, pointer :: numbers(:)
  integer, asynchronous :: rank, got
  integer :: key, length
  integer(MPI_ADDRESS_KIND) :: value
  real :: factors(3)
  character(len=MPI_MAX_OBJECT_NAME) :: name
  logical :: flag

  call MPI_Init()
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 17_MPI_ADDRESS_KIND)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm)
  call MPI_Comm_get_attr(comm, key, value, flag)
  if (comm == MPI_COMM_WORLD .or. value /= 17) error stop 'a duplicate'
  call MPI_Comm_rank(comm, rank)

  call MPI_Irecv(got, 1, MPI_INTEGER, 1 - rank, 4, comm, requests(1))
  call MPI_Isend(rank, 1, MPI_INTEGER, 1 - rank, 4, comm, requests(2))
  call MPI_Waitall(2, requests, statuses)
  if (got /= 1 - rank .or. statuses(1)%MPI_TAG /= 4 .or. requests(2) /= MPI_REQUEST_NULL) error stop 'a message'
  call MPI_Sendrecv_replace(got, 1, MPI_INTEGER, 1 - rank, 5, 1 - rank, 5, comm, MPI_STATUS_IGNORE)
  if (got /= rank .or. MPI_STATUS_IGNORE%MPI_TAG == 5) error stop 'MPI_STATUS_IGNORE'

  factors = [1., 2., 3.]
  call MPI_Op_create(multiply, .true., op)
  call MPI_Allreduce(MPI_IN_PLACE, factors, 3, MPI_REAL, op, comm)
  if (any(nint(factors) /= [1, 4, 9])) error stop 'an operation in place'

  call MPI_Alloc_mem(4000_MPI_ADDRESS_KIND, MPI_INFO_NULL, memory)
  call c_f_pointer(memory, numbers, [1000])
  call MPI_Buffer_attach(numbers, 4000)
  memory = c_null_ptr
  call MPI_Buffer_detach(memory, length)
  if (.not. c_associated(memory, c_loc(numbers))) error stop 'a detached buffer'
  call MPI_Free_mem(numbers)

  call MPI_Type_get_name(MPI_REAL, name, length)
  if (name /= 'MPI_REAL') error stop 'a string'
  call MPI_Sizeof(factors, length)
  if (length /= 4) error stop 'MPI_Sizeof'
  call MPI_Comm_free(comm)
  call MPI_Finalize()
end program
