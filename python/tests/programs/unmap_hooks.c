/* Preloaded, this notes what an RDMA library would learn of: ranges whose pages may have left. */
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *watched;
static int told;

static void note(const char *start, size_t size) { told |= start <= watched && watched < start + size; }

int munmap(void *start, size_t size) {
    note(start, size);
    return (int)syscall(SYS_munmap, start, size);
}

/* Watches another address, and tells whether the one before was given up. */
int watch(const void *address) {
    int was_told = told;
    watched = address;
    told = 0;
    return was_told;
}
