/* Go's runtime does not survive fork, so a forked child must drop inherited
 * columns without entering Go. Their memory goes when the child does. */
#include <pthread.h>
#include <stdlib.h>

#include "arrow.h"

static volatile int forked;

/* cdata has one release callback for all arrays, and one for all schemas. */
static void (*_Atomic release_array_in_go)(struct ArrowArray *);
static void (*_Atomic release_schema_in_go)(struct ArrowSchema *);

static void note_fork(void) { forked = 1; }

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, note_fork); }

static void forget_array(struct ArrowArray *array) { array->release = NULL; }
static void forget_schema(struct ArrowSchema *schema) { schema->release = NULL; }

static void release_array(struct ArrowArray *array) { (forked ? forget_array : release_array_in_go)(array); }

static void release_views(struct ArrowArray *array) {
    free((void *)array->buffers[array->n_buffers - 1]); /* the text buffers' sizes, which cdata would leak */
    release_array(array);
}

static void release_schema(struct ArrowSchema *schema) {
    struct ArrowSchema *values = schema->dictionary; /* which cdata would leak */
    if (values && values->release)
        values->release(values);
    free(values);
    schema->dictionary = NULL;
    (forked ? forget_schema : release_schema_in_go)(schema);
}

void rankwise_guard_releases(struct ArrowSchema *schema, struct ArrowArray *array) {
    release_array_in_go = array->release;
    release_schema_in_go = schema->release;
    array->release = schema->format[0] == 'v' ? release_views : release_array;
    schema->release = release_schema;
    for (int64_t i = 0; i < array->n_children; i++)
        rankwise_guard_releases(schema->children[i], array->children[i]);
    if (array->dictionary)
        rankwise_guard_releases(schema->dictionary, array->dictionary);
}

void rankwise_export_empty(int64_t rows, struct ArrowSchema *schema, struct ArrowArray *array) {
    static const void *no_nulls[1];
    *schema = (struct ArrowSchema){.format = "+s", .name = "", .release = forget_schema};
    *array = (struct ArrowArray){.length = rows, .n_buffers = 1, .buffers = no_nulls, .release = forget_array};
}
