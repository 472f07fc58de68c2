/* The C++ bindings that MPI 3.0 removed, with each kind of callback that their library routes. */
#include "check.h"

static void multiply(const void *in, void *inout, int count, const MPI::Datatype &type) {
    CHECK(type == MPI::INT && type.Get_size() == sizeof(int));
    for (int i = 0; i < count; i++) ((int *)inout)[i] *= ((const int *)in)[i];
}

#ifdef MPICH_VERSION
static int deleted, handled;

static int copy_next(const MPI::Comm &comm, int, void *, void *in, void *out, bool &wanted) {
    *(char **)out = (char *)in + comm.Get_size();
    wanted = true;
    return MPI_SUCCESS;
}

static int count_deletion(MPI::Comm &, int, void *, void *state) { return ++*(int *)state, MPI_SUCCESS; }

static void note(MPI::Comm &comm, int *code, ...) { handled = comm.Get_size() == size ? *code : -1; }

static void attributes_and_errors() {
    char text[8], *found;
    int key = MPI::Comm::Create_keyval(copy_next, count_deletion, &deleted);
    MPI::COMM_WORLD.Set_attr(key, text);
    MPI::Intracomm copy = MPI::COMM_WORLD.Dup();
    CHECK(copy.Get_attr(key, &found) && found == text + size);
    copy.Set_errhandler(MPI::Comm::Create_errhandler(note));
    MPI_Send(text, 1, MPI_CHAR, size, 0, copy);
    CHECK(handled == MPI_ERR_RANK);
    copy.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        copy.Send(text, 1, MPI::CHAR, 0, -9);
    } catch (MPI::Exception &exception) {
        handled = exception.Get_error_class();
    }
    copy.Free();
    CHECK(deleted == 1 && handled == MPI_ERR_TAG);
}
#endif

int main() {
    MPI::Init();
    rank = MPI::COMM_WORLD.Get_rank(), size = MPI::COMM_WORLD.Get_size();
    MPI::Op op;
    op.Init(multiply, true);
    int product = 2;
    MPI::COMM_WORLD.Allreduce(MPI::IN_PLACE, &product, 1, MPI::INT, op);
    CHECK(size > 1 && product == 1 << size);
    MPI::Datatype pair = MPI::DOUBLE.Create_contiguous(2);
    pair.Free();
    CHECK(pair == MPI::DATATYPE_NULL);
#ifdef MPICH_VERSION
    attributes_and_errors();
#endif
    return finish();
}
