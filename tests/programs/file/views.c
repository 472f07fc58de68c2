/* ranks: 1 2 5. Random views, buffers and forms of access leave a file as a serial model does, byte for byte. */
#include "files.h"

enum { MOST = 300000, HOLE = 0xee };
static unsigned char model[MOST], found[MOST], memory[2 * MOST], back[2 * MOST];
static int owner[MOST], lengths[MOST];
static MPI_Aint places[MOST];

/* Deals a tile's bytes to some ranks and to nobody, and describes this rank's, with empty blocks and types between. */
static MPI_Datatype deal(int tile, int longest, int owners) {
    int blocks = 0;
    for (int at = 0, length; at < tile; at += length) {
        int who = random_below(owners + 1) - 1, noise = random_below(9);
        length = 1 + random_below(longest);
        if (length > tile - at) length = tile - at;
        for (int i = at; i < at + length; i++) owner[i] = who;
        if (who == rank || !noise) lengths[blocks] = who == rank ? length : 0, places[blocks++] = at;
    }
    MPI_Datatype parts[3], nested, resized;
    MPI_Type_create_hindexed(0, NULL, NULL, MPI_BYTE, &parts[0]), parts[2] = parts[0];
    MPI_Type_create_hindexed(blocks, lengths, places, MPI_BYTE, &parts[1]);
    MPI_Type_create_struct(3, (int[]){2, 1, 0}, (MPI_Aint[]){0, 0, 7}, parts, &nested);
    MPI_Type_create_resized(nested, 0, tile, &resized);
    MPI_Type_free(&parts[0]), MPI_Type_free(&parts[1]), MPI_Type_free(&nested);
    return resized;
}

static int move(MPI_File file, int writes, int form, MPI_Offset at, void *data, int count, MPI_Datatype type) {
    MPI_Status status;
    MPI_Request request;
    if (form == 0)
        writes ? MPI_File_write_at(file, at, data, count, type, &status)
               : MPI_File_read_at(file, at, data, count, type, &status);
    if (form == 1)
        writes ? MPI_File_write_at_all(file, at, data, count, type, &status)
               : MPI_File_read_at_all(file, at, data, count, type, &status);
    if (form == 2) {
        MPI_File_seek(file, at, MPI_SEEK_SET);
        writes ? MPI_File_iwrite_all(file, data, count, type, &request)
               : MPI_File_iread_all(file, data, count, type, &request);
        MPI_Wait(&request, &status);
    }
    return count_of(&status, type);
}

static void trial(const char *component, int number) {
    int longest = (int[]){3, 50, 5000, 60000}[number % 4], tile = 1 + random_below(number % 3 ? 4 * longest : 80000);
    int begin = random_below(5000), total = longest < 10 ? 30000 : MOST, old = random_below(total),
        step = 1 + random_below(2);
    int owners = size > 1 && number % 5 == 0 ? size - 1 : size, skip = random_below(50), end = old;
    MPI_Datatype element = cyclic(MPI_BYTE, 1, step);
    MPI_Type_commit(&element);
    MPI_File file = scratch(component);
    memset(model, 0, total), memset(model, HOLE, old);
    MPI_File_write_at_all(file, 0, model, rank ? 0 : old, MPI_BYTE, MPI_STATUS_IGNORE);
    view(file, begin, MPI_BYTE, deal(tile, longest, owners), "native");
    /* The second and third passes meet pages that were accessed before. */
    for (int pass = 0; pass < 3; pass++) {
        int count = 0, seen[16] = {0};
        for (int at = begin; at < total; at++) {
            int who = owner[(at - begin) % tile];
            if (who < 0 || seen[who]++ < skip) continue;
            model[at] = at * 7 + at / 251 + pass, end = at < end ? end : at + 1;
            if (who == rank) memory[step * count] = model[at], back[step * count++] = ~model[at];
        }
        CHECK(move(file, 1, random_below(3), skip, memory, count, element) == count);
        MPI_Barrier(WORLD);
        CHECK(move(file, 0, random_below(3), skip, back, count, element) == count);
        for (int i = 0; i < count; i++)
            CHECK(back[step * i] == memory[step * i], "%s, trial %d, byte %d", component, number, i);
    }
    int before_end = -skip;
    for (int at = begin; at < end; at++) before_end += owner[(at - begin) % tile] == rank;
    CHECK(move(file, 0, random_below(3), skip, back, MOST, element) == (before_end > 0 ? before_end : 0), "trial %d",
          number);
    FILE *plain = fopen("scratch", "rb");
    CHECK((int)fread(found, 1, MOST, plain) == end && !memcmp(found, model, end), "%s, trial %d", component, number);
    fclose(plain), MPI_File_close(&file), MPI_Type_free(&element);
}

int main(void) {
    start();
    for (int number = 0; number < 24; number++) trial(components[number / 12], number);
    return finish();
}
