#include "operand_plain.h"

RW_ENTRY(rw_bcast, operandBroadcast)
RW_ENTRY(rw_scatter, operandScatter)
RW_ENTRY(rw_gather, operandGather)
RW_ENTRY(rw_alltoall, operandAllToAll)
RW_ENTRY(rw_reduce, operandReduce)
RW_ENTRY(rw_reduce_keyed, operandReduceKeyed)
RW_ENTRY(rw_fsum, operandFsum)

extern int operandAllreduce(rw_request *, rw_reply *);
extern int operandReduceNumber(rw_request *, rw_reply *);

int rw_allreduce(const rw_request *request, int op, rw_reply *reply) {
    plain_request plain = {.request = *request, .op = op};
    return guard_run(operandAllreduce, &plain.request, reply);
}

int rw_reduce_number(const rw_request *request, int op, int root, rw_number *number, rw_reply *reply) {
    plain_request plain = {*request, op, root, number};
    return guard_run(operandReduceNumber, &plain.request, reply);
}
