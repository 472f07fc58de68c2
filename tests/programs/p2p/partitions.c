/* ranks: 2. Partitions arrive one by one, however each side cuts and lays out its buffer, and pairs match in order. */
#include "check.h"

enum { TOTAL = 120000, ROUNDS = 3 };
static int data[2 * TOTAL];

static void differently_cut(int total) {
    MPI_Datatype pair, spread;
    MPI_Request request;
    MPI_Status status;
    int arrived = 0, count;
    /* A sender's partition may end inside one of the receiver's elements. */
    MPI_Type_vector(2, 1, 2, MPI_INT, &pair);
    MPI_Type_create_resized(pair, 0, 4 * sizeof(int), &spread);
    MPI_Type_commit(&spread);
    if (rank == 0) MPI_Psend_init(data, 8, total / 8, MPI_INT, 1, 2, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, 3, total / 6, spread, 0, 2, WORLD, MPI_INFO_NULL, &request);
    MPI_Type_free(&pair);
    MPI_Type_free(&spread);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < 2 * total; i++) data[i] = rank ? -1 : i + round;
        MPI_Start(&request);
        if (rank == 0) {
            MPI_Pready_range(5, 7, request);
            MPI_Recv(NULL, 0, MPI_INT, 1, 2, WORLD, MPI_STATUS_IGNORE);
            MPI_Pready_list(4, (int[]){4, 0, 1, 3}, request);
            CHECK_CLASS(MPI_Pready(3, request), MPI_ERR_ARG);
            CHECK_CLASS(MPI_Pready(8, request), MPI_ERR_ARG);
            MPI_Pready(2, request);
        } else {
            for (arrived = !total; !arrived;) MPI_Parrived(request, 2, &arrived);
            MPI_Parrived(request, 1, &arrived);
            CHECK(!arrived);
            MPI_Send(NULL, 0, MPI_INT, 0, 2, WORLD);
        }
        MPI_Wait(&request, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        CHECK(rank == 0 || (count == total && status.MPI_SOURCE == 0 && status.MPI_TAG == 2));
        for (int i = 0; rank == 1 && i < total; i++) CHECK(data[2 * i] == i + round && data[2 * i + 1] == -1, "%d", i);
    }
    MPI_Request_free(&request);
}

static void shorter_than_the_receive_buffer(void) {
    MPI_Request request;
    MPI_Status status;
    int values[4] = {rank ? 0 : 7, rank ? 0 : 8}, count;
    if (rank == 0) MPI_Psend_init(values, 2, 1, MPI_INT, 1, 3, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(values, 2, 2, MPI_INT, 0, 3, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) MPI_Pready(1, request), MPI_Pready(0, request);
    MPI_Wait(&request, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(rank == 0 || (count == 2 && values[0] == 7 && values[1] == 8));
    MPI_Request_free(&request);
}

static void matched_by_order_of_init(void) {
    MPI_Request requests[3];
    int values[3] = {0};
    for (int i = 0; i < 3; i++) {
        if (rank == 0) MPI_Psend_init(&values[i], 1, 1, MPI_INT, 1, 2, WORLD, MPI_INFO_NULL, &requests[i]);
        else MPI_Precv_init(&values[i], 1, 1, MPI_INT, 0, 2, WORLD, MPI_INFO_NULL, &requests[i]);
    }
    MPI_Request_free(&requests[0]);
    MPI_Startall(2, &requests[1]);
    for (int i = 2; rank == 0 && i > 0; i--) values[i] = i, MPI_Pready(0, requests[i]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    for (int i = 1; i < 3; i++) {
        CHECK(values[i] == i);
        MPI_Request_free(&requests[i]);
    }
}

int main(void) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    differently_cut(24);
    differently_cut(0);
    matched_by_order_of_init();
    shorter_than_the_receive_buffer();
    differently_cut(TOTAL);
    return finish();
}
