#include "guard.h"

RW_ENTRY(rw_table_survey, tableSurvey)
RW_ENTRY(rw_table_balance, tableBalance)
RW_ENTRY(rw_table_head, tableHead)
