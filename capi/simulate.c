#include "guard.h"

RW_ENTRY(rw_comm_simulate, commSimulate)
