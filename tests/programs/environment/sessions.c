/* ranks: 2. Sessions work before, beside and after the world model, and a thousand leave memory and descriptors flat. */
#include "check.h"
#include <dirent.h>
#include <malloc.h>

static void cycle(const char *pset, int expected_size) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    int got;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, pset, &group);
    MPI_Comm_create_from_group(group, "cycle", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    int other = size - 1 - rank;
    MPI_Sendrecv(&rank, 1, MPI_INT, other, 0, &got, 1, MPI_INT, other, 0, comm, MPI_STATUS_IGNORE);
    CHECK(size == expected_size && got == other);
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

static int descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static int mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (int letter; (letter = getc(maps)) != EOF;) count += letter == '\n';
    fclose(maps);
    return count;
}

int main(void) {
    cycle("mpi://WORLD", 2);
    /* Ranks may reopen different numbers of times. */
    if (rank == 1) cycle("mpi://SELF", 1);
    start();
    cycle("mpi://WORLD", 2);
    MPI_Finalize();

    for (int i = 0; i < 20; i++) cycle("mpi://WORLD", 2);
    int open = descriptors(), mapped = mappings();
    size_t heap = mallinfo2().uordblks;
    for (int i = 0; i < 1000; i++) cycle("mpi://WORLD", 2);
    CHECK(descriptors() == open, "descriptors went from %d to %d", open, descriptors());
    CHECK(mappings() < mapped + 8, "mappings went from %d to %d", mapped, mappings());
    CHECK(mallinfo2().uordblks < heap + 32768, "the heap went from %zu to %zu", heap, mallinfo2().uordblks);
    return wrong != 0;
}
