package columns

// #include "arrow.h"
import "C"

import (
	"strings"
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/cdata"

	"rankwise/core/fault"
)

const dictionaryOrdered = 1 // ARROW_FLAG_DICTIONARY_ORDERED

// Import takes over a record batch, given as a struct ArrowSchema and a struct
// ArrowArray. On an error the caller still releases whichever is not yet released.
func Import(schema, array unsafe.Pointer) (arrow.Record, error) {
	cSchema, cArray := (*C.struct_ArrowSchema)(schema), (*C.struct_ArrowArray)(array)
	if cSchema == nil || cArray == nil || cSchema.release == nil || cArray.release == nil || C.GoString(cSchema.format) != "+s" {
		return nil, fault.New(fault.Type, "Arrow data must be a record batch that has not been released")
	}
	var zones []string
	for i, column := range childSchemas(cSchema) {
		if problem := prepare(column, childArrays(cArray)[i], &zones); problem != "" {
			return nil, fault.New(fault.Type, "column %q %s", C.GoString(column.name), problem)
		}
	}
	record, err := cdata.ImportCRecordBatch((*cdata.CArrowArray)(array), (*cdata.CArrowSchema)(schema))
	if err != nil {
		return nil, fault.New(fault.Type, "cannot use this Arrow data (%v); cast its columns to plainer types", err)
	}
	for _, field := range record.Schema().Fields() {
		restoreZones(field.Type, &zones)
	}
	return record, nil
}

// prepare says what would make cdata corrupt the heap or abort, and saves what
// it would lose: a dictionary's order, and the minutes of a zone such as +05:30.
func prepare(schema *C.struct_ArrowSchema, array *C.struct_ArrowArray, zones *[]string) (problem string) {
	format := C.GoString(schema.format)
	switch {
	case strings.HasPrefix(format, "ts"):
		_, zone, _ := strings.Cut(format, ":")
		*zones = append(*zones, zone)
	case strings.HasPrefix(format, "d:") && strings.Count(format, ",") == 2 && (strings.HasSuffix(format, ",32") || strings.HasSuffix(format, ",64")):
		return "is a decimal of under 128 bits; cast it to decimal128"
	case format == "+s" && schema.n_children == 0:
		return "is a struct with no fields; drop it"
	case format == "+w:0":
		return "is a list of fixed size 0; drop it"
	case schema.dictionary != nil && schema.dictionary.dictionary != nil:
		return "is a dictionary of a dictionary; decode it"
	case format == "+r" && (C.GoString(childSchemas(schema)[1].format) == "+r" || hasMetadata(childSchemas(schema)[1])):
		return "has runs of runs, or of an extension type; decode it"
	case hasOffsets(format) && unsafe.Slice(array.buffers, 2)[1] == nil:
		return "has no offsets buffer; pass it through pyarrow.table first"
	}
	for i, child := range childSchemas(schema) {
		if problem := prepare(child, childArrays(array)[i], zones); problem != "" {
			return problem
		}
	}
	if schema.dictionary == nil {
		return ""
	}
	schema.dictionary.flags |= schema.flags & dictionaryOrdered
	return prepare(schema.dictionary, array.dictionary, zones)
}

// hasMetadata reads the count of entries, with which the metadata begins.
func hasMetadata(schema *C.struct_ArrowSchema) bool {
	return schema.metadata != nil && *(*int32)(unsafe.Pointer(schema.metadata)) > 0
}

func hasOffsets(format string) bool {
	switch format {
	case "u", "U", "z", "Z", "+l", "+L", "+m":
		return true
	}
	return false
}

// restoreZones visits timestamps in the order that prepare did.
func restoreZones(dataType arrow.DataType, zones *[]string) {
	switch t := dataType.(type) {
	case *arrow.TimestampType:
		t.TimeZone, *zones = (*zones)[0], (*zones)[1:]
	case *arrow.DictionaryType:
		restoreZones(t.ValueType, zones)
	case arrow.NestedType:
		for _, field := range t.Fields() {
			restoreZones(field.Type, zones)
		}
	}
}

// Export fills a zeroed struct ArrowSchema and struct ArrowArray, which hold
// their own reference to the record. Its buffers must not be on the Go heap.
func Export(record arrow.Record, schema, array unsafe.Pointer) {
	cSchema, cArray := (*C.struct_ArrowSchema)(schema), (*C.struct_ArrowArray)(array)
	if record.NumCols() == 0 { // cdata would panic
		C.rankwise_export_empty(C.int64_t(record.NumRows()), cSchema, cArray)
		return
	}
	cdata.ExportArrowRecordBatch(record, (*cdata.CArrowArray)(array), (*cdata.CArrowSchema)(schema))
	unsliceChildren(cSchema, cArray)
	C.rankwise_guard_releases(cSchema, cArray)
}

// unsliceChildren mends sliced structs and sparse unions, whose offset cdata
// applies to their children although the consumer will apply it again.
func unsliceChildren(schema *C.struct_ArrowSchema, array *C.struct_ArrowArray) {
	format := C.GoString(schema.format)
	for i, child := range childArrays(array) {
		// Descend first: the child's own children were sliced by its offset as exported.
		unsliceChildren(childSchemas(schema)[i], child)
		if array.offset > 0 && (format == "+s" || strings.HasPrefix(format, "+us")) {
			child.offset -= array.offset
			child.length += array.offset
			if child.n_buffers > 0 && *child.buffers != nil && !strings.HasPrefix(C.GoString(childSchemas(schema)[i].format), "+u") {
				child.null_count = -1
			}
		}
	}
	if array.dictionary != nil {
		unsliceChildren(schema.dictionary, array.dictionary)
	}
}

func childSchemas(schema *C.struct_ArrowSchema) []*C.struct_ArrowSchema {
	return unsafe.Slice(schema.children, schema.n_children)
}

func childArrays(array *C.struct_ArrowArray) []*C.struct_ArrowArray {
	return unsafe.Slice(array.children, array.n_children)
}
