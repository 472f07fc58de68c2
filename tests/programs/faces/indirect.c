/* Reaches MPI only through the library of whoami.c: one that it links, or else the one that its argument names. */
#include <dlfcn.h>
#include <stdio.h>

int whoami(void) __attribute__((weak));

int main(int argc, char **argv) {
    if (argc < 2) return whoami();
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!library) return puts(dlerror()), 1;
    return ((int (*)(void))dlsym(library, "whoami"))();
}
