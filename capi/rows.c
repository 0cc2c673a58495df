#include "guard.h"

RW_ENTRY(rw_table_survey, tableSurvey)
RW_ENTRY(rw_table_balance, tableBalance)
RW_ENTRY(rw_table_head, tableHead)
RW_ENTRY(rw_table_shuffle, tableShuffle)
RW_ENTRY(rw_table_sort, tableSort)
RW_ENTRY(rw_table_gather, tableGather)
RW_ENTRY(rw_table_owners, tableOwners)
RW_ENTRY(rw_table_encode, tableEncode)
RW_ENTRY(rw_table_decode, tableDecode)
RW_ENTRY(rw_reduce_keyed, reduceKeyed)
