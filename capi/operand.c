#include "operand_plain.h"

RW_ENTRY(rw_bcast, operandBroadcast)
RW_ENTRY(rw_scatter, operandScatter)
RW_ENTRY(rw_gather, operandGather)
RW_ENTRY(rw_alltoall, operandAllToAll)
RW_ENTRY(rw_merge, operandMerge)
RW_ENTRY(rw_reduce, operandReduce)
RW_ENTRY(rw_fsum, operandFsum)

rw_bytes request_combine(const rw_request *request, const void *lower, size_t lower_size, const void *higher,
                         size_t higher_size) {
    return request->combine(request->user, (rw_bytes){lower, lower_size}, (rw_bytes){higher, higher_size});
}

extern int operandAllreduce(rw_request *, rw_reply *);
extern int operandReduceNumber(rw_request *, rw_reply *);

/* The signal guard costs a system call, a tenth of a call on a few numbers. */
static int is_few(const rw_request *request) {
    enum { FEW = 512 };
    if (request->n_arrays == 0)
        return 1;
    int64_t count = 1;
    for (int64_t axis = 0; axis < request->arrays[0].ndim; axis++)
        count *= request->arrays[0].shape[axis];
    return count <= FEW;
}

static int run_plain(int (*in_go)(rw_request *, rw_reply *), plain_request *plain, rw_reply *reply) {
    if (!is_few(&plain->request))
        return guard_run(in_go, &plain->request, reply);
    return guard_refuses(reply) ? RW_FAILED : in_go(&plain->request, reply);
}

int rw_allreduce(const rw_request *request, int op, rw_reply *reply) {
    return run_plain(operandAllreduce, &(plain_request){.request = *request, .op = op}, reply);
}

int rw_reduce_number(const rw_request *request, int op, int root, rw_number *number, rw_reply *reply) {
    return run_plain(operandReduceNumber, &(plain_request){*request, op, root, number}, reply);
}
