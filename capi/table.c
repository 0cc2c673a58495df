#include "guard.h"

RW_ENTRY(rw_table_read, tableRead)
RW_ENTRY(rw_table_kernel, tableKernel)
RW_ENTRY(rw_table_scan, tableScan)
RW_ENTRY(rw_table_next, tableNext)
