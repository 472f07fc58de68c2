! Parts of each element of an array as buffers, for both modules. The includer declares request and window.
type point
  integer :: x, y, z
end type
type(point), asynchronous, target :: points(4)
type(point), allocatable, asynchronous :: heap(:)
integer, pointer, asynchronous :: pointed(:)
integer, allocatable :: absent(:)
integer, asynchronous :: flat(4), grid(3, 4), gathered(2)
complex, asynchronous :: numbers(4)
character(5), asynchronous :: words(2)
class(*), allocatable :: anything(:)
integer, parameter :: values(4) = [1, 2, 3, 4]
integer(MPI_ADDRESS_KIND) :: of_section, of_first
integer :: rank, other, round, code, class

call MPI_Init(code)
call MPI_Comm_rank(MPI_COMM_WORLD, rank, code)
other = 1 - rank

points = point(-1, 0, -3)
call MPI_Irecv(points%y, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, request, code)
call deliver(values)
if (any(points%y /= values .or. points%x /= -1 .or. points%z /= -3)) error stop 'a component'

allocate (heap(4), source=point(-1, 0, -3))
call MPI_Irecv(heap(4:1:-1)%y, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, request, code)
call deliver(values)
if (any(heap%y /= values(4:1:-1) .or. heap%x /= -1)) error stop 'a component of an allocatable array'

pointed => points%z
call MPI_Irecv(pointed, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, request, code)
call deliver(values)
if (any(points%z /= values .or. points%x /= -1)) error stop 'a pointer to a component'

grid = 0
call MPI_Irecv(grid(2, :), 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, request, code)
call deliver(values)
if (any(grid(2, :) /= values) .or. any(grid(1:3:2, :) /= 0)) error stop 'a row'

numbers = (-1, 0)
call MPI_Irecv(numbers%im, 4, MPI_REAL, other, 0, MPI_COMM_WORLD, request, code)
call MPI_Barrier(MPI_COMM_WORLD, code)
call MPI_Send(real(values), 4, MPI_REAL, other, 0, MPI_COMM_WORLD, code)
call MPI_Wait(request, MPI_STATUS_IGNORE, code)
if (any(numbers /= cmplx(-1, values))) error stop 'imaginary parts'

words = '.....'
call MPI_Irecv(words(:)(2:3), 4, MPI_CHARACTER, other, 0, MPI_COMM_WORLD, request, code)
call MPI_Barrier(MPI_COMM_WORLD, code)
call MPI_Send('abcd', 4, MPI_CHARACTER, other, 0, MPI_COMM_WORLD, code)
call MPI_Wait(request, MPI_STATUS_IGNORE, code)
if (any(words /= ['.ab..', '.cd..'])) error stop 'substrings'

call MPI_Send_init(heap%x, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, request, code)
do round = 1, 2
  heap%x = round * values
  call MPI_Start(request, code)
  call MPI_Recv(flat, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, code)
  call MPI_Wait(request, MPI_STATUS_IGNORE, code)
  if (any(flat /= round * values)) error stop 'a persistent send'
end do
call MPI_Request_free(request, code)

points = point(-1, 0, -3)
call MPI_Win_create(flat, 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, code)
call MPI_Win_fence(0, window, code)
call MPI_Get(points%y, 4, MPI_INTEGER, other, 0_MPI_ADDRESS_KIND, 4, MPI_INTEGER, window, code)
call MPI_Win_fence(0, window, code)
call MPI_F_sync_reg(points%y)
call MPI_Win_free(window, code)
if (any(points%y /= 2 * values .or. points%x /= -1)) error stop 'a one-sided call'

call MPI_Get_address(points%y, of_section, code)
call MPI_Get_address(points(1)%y, of_first, code)
if (of_section /= of_first) error stop 'the address of a component'

allocate (absent(2))
deallocate (absent)
if (rank == 0) then
  call MPI_Igather(rank, 1, MPI_INTEGER, gathered, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, request, code)
else
  call MPI_Igather(rank, 1, MPI_INTEGER, absent, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, request, code)
end if
call MPI_Wait(request, MPI_STATUS_IGNORE, code)
if (rank == 0 .and. any(gathered /= [0, 1])) error stop 'an ignored buffer that is not allocated'

allocate (anything, source=values)
call MPI_Sendrecv(anything, 4, MPI_INTEGER, 0, 0, flat, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, code)
if (any(flat /= values)) error stop 'a polymorphic array in a blocking call'

call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, code)
call MPI_Irecv(anything, 4, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, request, round)
call MPI_Error_class(round, class, code)
if (class /= MPI_ERR_BUFFER) error stop 'a polymorphic array is refused'
call MPI_Iallreduce(MPI_IN_PLACE, points%x, 4, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, request, round)
call MPI_Error_class(round, class, code)
if (class /= MPI_ERR_BUFFER) error stop 'a component that cannot be described is refused'
deallocate (heap, anything)
call MPI_Finalize(code)

contains

! Sends only when the other rank's MPI_Irecv has returned, and completes this rank's.
subroutine deliver(message)
  integer, intent(in) :: message(4)
  call MPI_Barrier(MPI_COMM_WORLD, code)
  call MPI_Send(message, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, code)
  call MPI_Wait(request, MPI_STATUS_IGNORE, code)
end subroutine
