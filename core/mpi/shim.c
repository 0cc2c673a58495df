#include "shim.h"

#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <time.h>
#include <unistd.h>

extern void attributeDeleted(uintptr_t value);

/* MPICH's handles are ints; those of Open MPI and the MPI 5 ABI are pointers.
 * One table of addresses is called through the prototypes of either width. */
#define FIELD(name, parameters) int(*name) parameters;
#define NAME(name, parameters) "MPI_" #name,

static const char *const names[] = {RW_MPI_FUNCTIONS(NAME, , , , , , , ) NULL};

static union {
    void *addresses[sizeof names / sizeof *names];
    struct {
        RW_MPI_FUNCTIONS(FIELD, int, int, int, int, int, int, void)
    } narrow;
    struct {
        RW_MPI_FUNCTIONS(FIELD, void *, void *, void *, void *, void *, void *, void)
    } wide;
} mpi;

static int handles_are_narrow, must_serialize;
static uintptr_t byte;
static pid_t owner;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

/* CALL expands the arguments once for each width, where H(x) is x as a handle
 * and P(x) the address of one. A narrow handle is the low half of its
 * uintptr_t: both supported processors are little-endian. */
#define H(x) ((handle)(x))
#define P(x) ((handle *)(x))
#define CALL(name, ...)                                                                                \
    ({                                                                                                 \
        int code_;                                                                                     \
        if (must_serialize)                                                                            \
            pthread_mutex_lock(&turn);                                                                 \
        if (handles_are_narrow) {                                                                      \
            typedef int handle __attribute__((unused, may_alias));                                     \
            code_ = mpi.narrow.name(__VA_ARGS__);                                                      \
        } else {                                                                                       \
            typedef void *handle __attribute__((unused, may_alias));                                   \
            code_ = mpi.wide.name(__VA_ARGS__);                                                        \
        }                                                                                              \
        if (must_serialize)                                                                            \
            pthread_mutex_unlock(&turn);                                                               \
        code_;                                                                                         \
    })

/* ASK makes a call whose last argument receives an int. */
#define ASK(name, ...)                                                                                 \
    ({                                                                                                 \
        int answer_ = 0, failure_ = CALL(name, __VA_ARGS__ __VA_OPT__(, ) & answer_);                  \
        (rw_mpi_result){(uintptr_t)answer_, failure_};                                                 \
    })

const char *rw_mpi_function_name(int index) { return names[index]; }

void rw_mpi_set_function(int index, void *address) { mpi.addresses[index] = address; }

void rw_mpi_configure(int handle_size, uintptr_t byte_type, int serialize) {
    handles_are_narrow = handle_size == sizeof(int);
    byte = byte_type;
    must_serialize = serialize;
    owner = getpid();
}

int rw_mpi_running(void) { return ASK(Initialized).value && !ASK(Finalized).value; }

int rw_mpi_on_main_thread(void) { return (int)ASK(Is_thread_main).value; }

void rw_mpi_abort(uintptr_t comm, int status) { CALL(Abort, H(comm), status); }

void rw_mpi_error_string(int code, char text[1024]) { ASK(Error_string, code, text); }

rw_mpi_result rw_mpi_rank(uintptr_t comm) { return ASK(Comm_rank, H(comm)); }

rw_mpi_result rw_mpi_size(uintptr_t comm) { return ASK(Comm_size, H(comm)); }

rw_mpi_result rw_mpi_is_inter(uintptr_t comm) { return ASK(Comm_test_inter, H(comm)); }

int rw_mpi_idup(uintptr_t comm, rw_mpi_slot *slot) { return CALL(Comm_idup, H(comm), P(&slot->comm), P(&slot->request)); }

int rw_mpi_set_errhandler(uintptr_t comm, uintptr_t handler) { return CALL(Comm_set_errhandler, H(comm), H(handler)); }

int rw_mpi_has_errhandler(uintptr_t comm, uintptr_t handler) {
    uintptr_t found = 0;
    if (CALL(Comm_get_errhandler, H(comm), P(&found)))
        return 0;
    int same = handles_are_narrow ? (int)found == (int)handler : found == handler;
    CALL(Errhandler_free, P(&found));
    return same;
}

/* Before MPI 4, and in Intel MPI, a duplicate inherits the user's promises, which we would break. */
int rw_mpi_clear_hints(uintptr_t comm) {
    static const char *const hints[] = {"mpi_assert_no_any_source", "mpi_assert_no_any_tag",
                                        "mpi_assert_exact_length", "mpi_assert_allow_overtaking"};
    uintptr_t info = 0;
    int code = CALL(Info_create, P(&info));
    if (code)
        return code;
    for (size_t i = 0; i < sizeof hints / sizeof *hints; i++)
        CALL(Info_set, H(info), hints[i], "false");
    code = CALL(Comm_set_info, H(comm), H(info));
    CALL(Info_free, P(&info));
    return code;
}

int rw_mpi_translate(uintptr_t from, int n, const int *ranks, uintptr_t to, int *translated) {
    uintptr_t source = 0, target = 0;
    int code = CALL(Comm_group, H(from), P(&source));
    if (code)
        return code;
    if (!(code = CALL(Comm_group, H(to), P(&target)))) {
        code = CALL(Group_translate_ranks, H(source), n, ranks, H(target), translated);
        CALL(Group_free, P(&target));
    }
    CALL(Group_free, P(&source));
    return code;
}

int rw_mpi_name_service(int action, const char *name) {
    char port[4096] = "here";
    uintptr_t info = 0;
    int code = CALL(Info_create, P(&info));
    if (code)
        return code;
    if (action == RW_MPI_PUBLISH)
        code = CALL(Publish_name, name, H(info), port);
    else if (action == RW_MPI_LOOK_UP)
        code = CALL(Lookup_name, name, H(info), port);
    else
        code = CALL(Unpublish_name, name, H(info), port);
    CALL(Info_free, P(&info));
    return code;
}

int rw_mpi_free(uintptr_t comm) { return CALL(Comm_free, P(&comm)); }

#define ATTRIBUTE_CALLBACKS(width, COMM)                                                               \
    static int copy_##width(COMM comm, int key, void *state, void *in, void *out, int *copied) {       \
        *copied = 0;                                                                                   \
        return 0;                                                                                      \
    }                                                                                                  \
    static int delete_##width(COMM comm, int key, void *value, void *state) {                          \
        if (getpid() == owner) /* a forked child must not enter Go */                                  \
            attributeDeleted((uintptr_t)value);                                                        \
        return 0;                                                                                      \
    }

ATTRIBUTE_CALLBACKS(narrow, int)
ATTRIBUTE_CALLBACKS(wide, void *)

rw_mpi_result rw_mpi_create_key(void) {
    int key = 0;
    int code = handles_are_narrow ? mpi.narrow.Comm_create_keyval(copy_narrow, delete_narrow, &key, NULL)
                                  : mpi.wide.Comm_create_keyval(copy_wide, delete_wide, &key, NULL);
    return (rw_mpi_result){(uintptr_t)key, code};
}

int rw_mpi_set_attribute(uintptr_t comm, int key, uintptr_t value) { return CALL(Comm_set_attr, H(comm), key, (void *)value); }

rw_mpi_result rw_mpi_attribute(uintptr_t comm, int key) {
    void *value = NULL;
    rw_mpi_result found = ASK(Comm_get_attr, H(comm), key, &value);
    return (rw_mpi_result){found.value ? (uintptr_t)value : 0, found.code};
}

int rw_mpi_int_attribute(uintptr_t comm, int key) {
    const int *value = (const int *)rw_mpi_attribute(comm, key).value;
    return value ? *value : 0;
}

int rw_mpi_send(uintptr_t data, int size, int peer, int tag, uintptr_t comm, rw_mpi_slot *slot) {
    return CALL(Isend, (const void *)data, size, H(byte), peer, tag, H(comm), P(&slot->request));
}

int rw_mpi_receive(uintptr_t data, int size, int peer, int tag, uintptr_t comm, rw_mpi_slot *slot) {
    return CALL(Irecv, (void *)data, size, H(byte), peer, tag, H(comm), P(&slot->request));
}

rw_mpi_result rw_mpi_test(rw_mpi_slot *slot) {
    int64_t status[8]; /* MPI_STATUS_IGNORE differs between libraries; no status is this large */
    int done = 0, code = CALL(Test, P(&slot->request), &done, status);
    return (rw_mpi_result){(uintptr_t)done, code};
}

void rw_mpi_cancel(rw_mpi_slot *slot) { CALL(Cancel, P(&slot->request)); }

void rw_mpi_pause(int64_t nanoseconds) {
    if (nanoseconds == 0)
        sched_yield();
    else
        nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
}
