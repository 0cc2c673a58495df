/* The part of PAPI's interface that we call. It is the same in versions 6 and 7, and a test compares it with papi.h. */
#ifndef RANKWISE_PAPI_BINDING_H
#define RANKWISE_PAPI_BINDING_H

enum {
    RW_PAPI_OK = 0,
    RW_PAPI_NULL = -1,
    RW_PAPI_EINVAL = -1,
    RW_PAPI_EISRUN = -10,
    RW_PAPI_INHERIT = 28,
    RW_PAPI_INHERIT_ALL = 1,
    RW_PAPI_OPTION_SIZE = 4096, /* at least the size of PAPI_option_t */
};

/* PAPI_option_t is a union, of which we use one member. PAPI reads no other. */
#ifndef RW_PAPI_OPTION
#define RW_PAPI_OPTION void
#endif
typedef struct {
    int eventset;
    int inherit;
} rw_papi_inherit_option;

/* X(result, name without PAPI_, parameters, arguments) */
#define RW_PAPI_FUNCTIONS(X)                                                                                           \
    X(int, library_init, (int version), (version))                                                                     \
    X(int, thread_init, (unsigned long (*id)(void)), (id))                                                             \
    X(int, multiplex_init, (void), ())                                                                                 \
    X(int, register_thread, (void), ())                                                                                \
    X(int, create_eventset, (int *set), (set))                                                                         \
    X(int, get_component_index, (const char *name), (name))                                                            \
    X(int, assign_eventset_component, (int set, int component), (set, component))                                      \
    X(int, attach, (int set, unsigned long thread), (set, thread))                                                     \
    X(int, set_opt, (int option, RW_PAPI_OPTION *value), (option, value))                                              \
    X(int, set_multiplex, (int set), (set))                                                                            \
    X(int, add_named_event, (int set, const char *name), (set, name))                                                  \
    X(int, start, (int set), (set))                                                                                    \
    X(int, read, (int set, long long *values), (set, values))                                                          \
    X(int, stop, (int set, long long *values), (set, values))                                                          \
    X(int, cleanup_eventset, (int set), (set))                                                                         \
    X(int, destroy_eventset, (int *set), (set))                                                                        \
    X(char *, strerror, (int code), (code))

#endif
