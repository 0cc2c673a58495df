/* Calls into whichever MPI library was bound. Handles travel as uintptr_t. */
#include <stdint.h>

/* The functions used, over MPI's handle types. prototypes_test.go
 * compiles this list against real mpi.h files. */
#define RW_MPI_FUNCTIONS(F, COMM, TYPE, REQUEST, ERRHANDLER, GROUP, INFO, STATUS)                      \
    F(Abort, (COMM, int))                                                                              \
    F(Cancel, (REQUEST *))                                                                             \
    F(Comm_create_keyval, (int (*)(COMM, int, void *, void *, void *, int *),                          \
                           int (*)(COMM, int, void *, void *), int *, void *))                         \
    F(Comm_free, (COMM *))                                                                             \
    F(Comm_get_attr, (COMM, int, void *, int *))                                                       \
    F(Comm_get_errhandler, (COMM, ERRHANDLER *))                                                       \
    F(Comm_group, (COMM, GROUP *))                                                                     \
    F(Comm_idup, (COMM, COMM *, REQUEST *))                                                            \
    F(Comm_rank, (COMM, int *))                                                                        \
    F(Comm_set_attr, (COMM, int, void *))                                                              \
    F(Comm_set_errhandler, (COMM, ERRHANDLER))                                                         \
    F(Comm_set_info, (COMM, INFO))                                                                     \
    F(Comm_size, (COMM, int *))                                                                        \
    F(Comm_test_inter, (COMM, int *))                                                                  \
    F(Errhandler_free, (ERRHANDLER *))                                                                 \
    F(Error_string, (int, char *, int *))                                                              \
    F(Finalized, (int *))                                                                              \
    F(Group_free, (GROUP *))                                                                           \
    F(Group_translate_ranks, (GROUP, int, const int *, GROUP, int *))                                  \
    F(Info_create, (INFO *))                                                                           \
    F(Info_free, (INFO *))                                                                             \
    F(Info_set, (INFO, const char *, const char *))                                                    \
    F(Initialized, (int *))                                                                            \
    F(Irecv, (void *, int, TYPE, int, int, COMM, REQUEST *))                                           \
    F(Is_thread_main, (int *))                                                                         \
    F(Isend, (const void *, int, TYPE, int, int, COMM, REQUEST *))                                     \
    F(Lookup_name, (const char *, INFO, char *))                                                       \
    F(Publish_name, (const char *, INFO, const char *))                                                \
    F(Unpublish_name, (const char *, INFO, const char *))                                              \
    F(Test, (REQUEST *, int *, STATUS *))

/* A request in progress. It is C memory, because MPI keeps its address. */
typedef struct {
    uintptr_t request;
    uintptr_t comm; /* receives the result of Comm_idup */
} rw_mpi_slot;

/* Either a value or, if code is not 0, MPI's error. */
typedef struct {
    uintptr_t value;
    int code;
} rw_mpi_result;

const char *rw_mpi_function_name(int index); /* NULL past the last */
void rw_mpi_set_function(int index, void *address);
void rw_mpi_configure(int handle_size, uintptr_t byte_type, int serialize);

int rw_mpi_running(void);
int rw_mpi_on_main_thread(void);
void rw_mpi_abort(uintptr_t comm, int status);
void rw_mpi_error_string(int code, char text[1024]);

rw_mpi_result rw_mpi_rank(uintptr_t comm);
rw_mpi_result rw_mpi_size(uintptr_t comm);
rw_mpi_result rw_mpi_is_inter(uintptr_t comm);
int rw_mpi_idup(uintptr_t comm, rw_mpi_slot *slot);
int rw_mpi_set_errhandler(uintptr_t comm, uintptr_t handler);
int rw_mpi_has_errhandler(uintptr_t comm, uintptr_t handler);
int rw_mpi_clear_hints(uintptr_t comm);
int rw_mpi_translate(uintptr_t from, int n, const int *ranks, uintptr_t to, int *translated);
int rw_mpi_free(uintptr_t comm);

enum { RW_MPI_PUBLISH, RW_MPI_LOOK_UP, RW_MPI_UNPUBLISH };
int rw_mpi_name_service(int action, const char *name);

/* A key whose attributes are not copied, and whose deletion calls attributeDeleted. */
rw_mpi_result rw_mpi_create_key(void);
int rw_mpi_set_attribute(uintptr_t comm, int key, uintptr_t value);
rw_mpi_result rw_mpi_attribute(uintptr_t comm, int key); /* 0 if absent */
int rw_mpi_int_attribute(uintptr_t comm, int key);       /* one of MPI's own; 0 if absent */

int rw_mpi_send(uintptr_t data, int size, int peer, int tag, uintptr_t comm, rw_mpi_slot *slot);
int rw_mpi_receive(uintptr_t data, int size, int peer, int tag, uintptr_t comm, rw_mpi_slot *slot);
rw_mpi_result rw_mpi_test(rw_mpi_slot *slot);
void rw_mpi_cancel(rw_mpi_slot *slot);
void rw_mpi_pause(int64_t nanoseconds);
