/* Takes the place of bare_messages.c: each message is its bytes on a loopback socket, and both ends spin. */
#define HARNESS_ITSELF
#include "bare.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

const int bare_shares_memory = 0;

static int connection(void) {
    static int connected = -1;
    if (connected >= 0) return connected;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int own = socket(AF_INET, SOCK_STREAM, 0), yes = 1;
    if (rank == 0) {
        require(!bind(own, (void *)&address, length) && !listen(own, 1), "listening");
        require(!getsockname(own, (void *)&address, &length), "the port");
    }
    MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, WORLD);
    connected = rank == 0 ? accept(own, NULL, NULL) : connect(own, (void *)&address, length) ? -1 : dup(own);
    require(connected >= 0 && !setsockopt(connected, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes), "connecting");
    close(own);
    return connected;
}

/* A message of no bytes takes one. */
static void transfer(int sends, char *bytes, size_t count) {
    char token = 0;
    if (count == 0) bytes = &token, count = 1;
    for (ssize_t moved; count > 0; bytes += moved, count -= moved) {
        moved = sends ? send(connection(), bytes, count, MSG_DONTWAIT) : recv(connection(), bytes, count, MSG_DONTWAIT);
        require(moved > 0 || (moved < 0 && (errno == EAGAIN || errno == EINTR)), "the socket");
        if (moved < 0) moved = 0;
    }
}

void bare_send(const void *out, size_t bytes) { transfer(1, (char *)out, bytes); }
void bare_receive(void *into, size_t bytes, Use use, const void *own) { transfer(0, into, bytes); }
