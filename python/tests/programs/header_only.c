/* Uses rankwise from C through rankwise.h alone: reads the CSV file argv[1] into
 * Arrow memory, sums its first column, and prints the error for a missing file. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rankwise.h>

static void check(int status, const rw_reply *reply) {
    if (status != RW_OK) {
        fprintf(stderr, "%s\n", reply->json);
        exit(1);
    }
}

static rw_handle this_process(void) {
    rw_request request = {0};
    rw_reply reply;
    check(rw_comm_open(&request, &reply), &reply);
    rw_handle comm = strtoull(strstr(reply.json, "\"comm\":") + strlen("\"comm\":"), NULL, 10);
    rw_reply_free(&reply);
    return comm;
}

static int read_csv(rw_handle comm, const char *path, rw_reply *reply) {
    char options[4096];
    snprintf(options, sizeof options, "{\"files\": [\"%s\"], \"sep\": \",\", \"header\": true}", path);
    rw_request request = {.comm = comm, .options = options};
    return rw_table_read(&request, reply);
}

static double sum_first_column(const rw_reply *table) {
    double sum = 0;
    for (size_t i = 0; i < table->n_batches; i++) {
        const struct ArrowArray *column = table->batches[i].array->children[0];
        const double *values = column->buffers[1];
        for (int64_t row = 0; row < column->length; row++) {
            sum += values[column->offset + row];
        }
    }
    return sum;
}

static double allreduce(rw_handle comm, double value) {
    double result;
    const int64_t shape[] = {1};
    rw_array arrays[] = {
        {.data = &value, .type = RW_FLOAT64, .item_size = 8, .ndim = 1, .shape = shape},
        {.data = &result, .type = RW_FLOAT64, .item_size = 8, .ndim = 1, .shape = shape, .writable = 1},
    };
    rw_request request = {.comm = comm, .arrays = arrays, .n_arrays = 2};
    rw_reply reply;
    check(rw_allreduce(&request, RW_SUM, &reply), &reply);
    rw_reply_free(&reply);
    return result;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        return 2;
    }
    rw_handle comm = this_process();
    rw_reply reply;

    check(read_csv(comm, argv[1], &reply), &reply);
    const struct ArrowSchema *field = reply.batches[0].schema->children[0];
    printf("%s %s %g\n", field->name, field->format, allreduce(comm, sum_first_column(&reply)));
    rw_reply_free(&reply);

    if (read_csv(comm, "no such file.csv", &reply) == RW_FAILED) {
        puts(reply.json);
    }
    rw_reply_free(&reply);
    return 0;
}
