#include "table.h"

#include "guard.h"

RW_ENTRY(rw_table_balance, tableBalance)
RW_ENTRY(rw_table_write, tableWrite)
