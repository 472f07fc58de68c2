/* ranks: 5. Group operations keep the standard's order, and refuse bad ranks and ranges. */
#include "check.h"

static MPI_Group world;

/* Frees the group. The digits are its members' ranks in the world. */
static void expect(MPI_Group group, const char *digits) {
    char found[8] = "";
    int count;
    MPI_Group_size(group, &count);
    for (int i = 0, there; i < count; i++) MPI_Group_translate_ranks(group, 1, &i, world, &there), found[i] = '0' + there;
    CHECK(!strcmp(found, digits), "%s is not %s", found, digits);
    MPI_Group_free(&group);
}

int main(void) {
    MPI_Group even, some, made;
    int result;
    start();
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_range_incl(world, 1, (int[][3]){{4, 0, -2}}, &even);
    MPI_Group_incl(world, 3, (int[]){1, 2, 4}, &some);
    MPI_Group_union(even, some, &made), expect(made, "4201");
    MPI_Group_intersection(even, some, &made), expect(made, "42");
    MPI_Group_difference(some, even, &made), expect(made, "1");
    MPI_Group_excl(even, 1, (int[]){1}, &made), expect(made, "40");
    MPI_Group_range_excl(world, 2, (int[][3]){{0, 3, 2}, {3, 3, 1}}, &made), expect(made, "14");
    MPI_Group_difference(some, world, &made);
    CHECK(made == MPI_GROUP_EMPTY);
    MPI_Group_rank(even, &result);
    CHECK(result == (rank % 2 ? MPI_UNDEFINED : 2 - rank / 2));
    MPI_Group_union(even, world, &made);
    MPI_Group_compare(made, world, &result);
    CHECK(result == MPI_SIMILAR);

    CHECK_CLASS(MPI_Group_incl(world, 2, (int[]){1, 1}, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Group_excl(world, 1, (int[]){5}, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Group_range_incl(world, 1, (int[][3]){{0, 4, 0}}, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Group_range_incl(world, 1, (int[][3]){{0, INT32_MAX, 1}}, &made), MPI_ERR_RANK);
    return finish();
}
