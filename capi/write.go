package main

// #include "guard.h"
import "C"

import "rankwise/core/table/write"

//export tableWrite
func tableWrite(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "write_table", func(c *call) error {
		options := write.Defaults()
		schema, batches, err := c.tableAndOptions(&options)
		if err != nil {
			return err
		}
		return write.Table(c.group, schema, batches, options)
	})
}
