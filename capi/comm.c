#include "guard.h"

RW_ENTRY(rw_mpi_bind, mpiBind)
RW_ENTRY(rw_comm_open, commOpen)
RW_ENTRY(rw_comm_agree, commAgree)
RW_ENTRY(rw_comm_interrupt, commInterrupt)
RW_ENTRY(rw_comm_reset, commReset)
RW_ENTRY(rw_comm_traffic, commTraffic)
RW_ENTRY(rw_comm_threads, commThreads)
RW_ENTRY(rw_comm_thread_barrier, commThreadBarrier)
RW_ENTRY(rw_block_enter, blockEnter)
RW_ENTRY(rw_block_leave, blockLeave)
RW_ENTRY(rw_leave, leave)
