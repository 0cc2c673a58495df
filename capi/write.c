#include "guard.h"

RW_ENTRY(rw_table_write, tableWrite)
