#include "guard.h"

RW_ENTRY(rw_slab_stack, gridStack)
RW_ENTRY(rw_decompose, gridDecompose)
RW_ENTRY(rw_grid_new, gridNew)
RW_ENTRY(rw_grid_gather, gridGather)
RW_ENTRY(rw_grid_scatter, gridScatter)
RW_ENTRY(rw_grid_redistribute, gridRedistribute)
RW_ENTRY(rw_index_map_new, indexMapNew)
RW_ENTRY(rw_order_new, orderNew)
RW_ENTRY(rw_order_sort, orderSort)
RW_ENTRY(rw_order_unsort, orderUnsort)
RW_ENTRY(rw_halo_begin, haloBegin)
RW_ENTRY(rw_halo_finish, haloFinish)

extern int haloExchange(rw_request *, rw_reply *);

/* The system calls of the signal guard would take a fifth of the exchange of a small field. */
static int is_small(const rw_request *request) {
    enum { SMALL = 1 << 20 };
    int64_t total = 0;
    for (size_t i = 0; i < request->n_arrays && total <= SMALL; i++) {
        int64_t count = 1;
        for (int64_t axis = 0; axis < request->arrays[i].ndim; axis++)
            count *= request->arrays[i].shape[axis];
        total += count;
    }
    return total <= SMALL;
}

int rw_halo_exchange(const rw_request *request, rw_reply *reply) {
    if (!request || !is_small(request))
        return guard_run(haloExchange, request, reply);
    return guard_refuses(reply) ? RW_FAILED : haloExchange((rw_request *)request, reply);
}
