/* The two structs of the Arrow C data interface, whose layout its specification fixes. */
#include <stdint.h>

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

/* Describes rows with no columns. */
void rankwise_export_empty(int64_t rows, struct ArrowSchema *schema, struct ArrowArray *array);

/* Replaces the release callbacks of a fresh export by ones that are safe after fork. */
void rankwise_guard_releases(struct ArrowSchema *schema, struct ArrowArray *array);
