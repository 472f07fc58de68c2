/* ranks: 2. btl: tcp. MPI_Comm_disconnect waits for freed requests on its communicator, and on no other. */
#include "check.h"

enum { LONG = 3 << 20 };
typedef enum { PLAIN, PERSISTENT, MATCHED, EXCHANGE, FORMS } Form;
static char out[LONG], in[LONG];

static MPI_Request start_receive(Form form, int length, MPI_Comm comm) {
    MPI_Request request;
    MPI_Message message;
    if (form == PLAIN) {
        MPI_Irecv(in, length, MPI_BYTE, 0, 0, comm, &request);
    } else if (form == PERSISTENT) {
        MPI_Recv_init(in, length, MPI_BYTE, 0, 0, comm, &request);
        MPI_Start(&request);
    } else if (form == MATCHED) {
        MPI_Mprobe(0, 0, comm, &message, MPI_STATUS_IGNORE);
        MPI_Imrecv(in, length, MPI_BYTE, &message, &request);
    } else {
        MPI_Isendrecv(out, 0, MPI_BYTE, MPI_PROC_NULL, 0, in, length, MPI_BYTE, 0, 0, comm, &request);
    }
    return request;
}

static void transfer(Form form, int length) {
    MPI_Comm comm;
    MPI_Request request;
    MPI_Datatype slow;
    /* Every other byte: such a message is still under way when the ranks have met. */
    MPI_Type_vector(length, 1, 2, MPI_BYTE, &slow);
    MPI_Type_commit(&slow);
    MPI_Comm_dup(WORLD, &comm);
    memset(out, 1 + form, LONG);
    memset(in, 0, LONG);
    if (rank == 0) MPI_Isend(out, 1, slow, 1, 0, comm, &request);
    else request = start_receive(form, length, comm);
    MPI_Request_free(&request);
    MPI_Comm_disconnect(&comm);
    /* Both buffers are the program's again. */
    if (rank == 0) memset(out, 0, LONG);
    else CHECK(!memcmp(in, out, length), "form %d has not delivered %d bytes", form, length);
    MPI_Type_free(&slow);
}

int main(void) {
    static int late;
    MPI_Comm other;
    MPI_Request request;
    start();
    MPI_Comm_dup(WORLD, &other);
    MPI_Irecv(&late, 1, MPI_INT, 1 - rank, 0, other, &request);
    MPI_Request_free(&request);
    for (Form form = 0; form < FORMS; form++) {
        transfer(form, 8);
        transfer(form, LONG / 2);
    }
    MPI_Send(&size, 1, MPI_INT, 1 - rank, 0, other);
    MPI_Comm_disconnect(&other);
    CHECK(late == size);

    MPI_Comm_dup(WORLD, &other);
    MPI_Irecv(&late, 1, MPI_INT, 1 - rank, 0, other, &request);
    MPI_Cancel(&request);
    MPI_Request_free(&request);
    MPI_Comm_disconnect(&other);
    return finish();
}
