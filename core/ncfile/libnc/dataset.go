package libnc

// #include "shim.h"
import "C"

import (
	"path"
	"slices"
	"unsafe"
)

// HDF5's ids of filters.
const (
	Deflate = C.rw_H5Z_FILTER_DEFLATE
	Shuffle = C.rw_H5Z_FILTER_SHUFFLE
	Zstd    = C.rw_H5Z_FILTER_ZSTD
)

// MaxRank is the most dimensions that HDF5 allows.
const MaxRank = C.rw_H5S_MAX_RANK

// HasFilter reports whether HDF5 has the filter built in or finds its plugin.
func HasFilter(id int) bool {
	enter()
	defer leave()
	return C.call_H5Zfilter_avail(C.int(id)) > 0
}

// ReachesChunks reports whether HDF5 is there, and new enough to give access to chunks.
func ReachesChunks() bool { return C.rw_libnc_addresses[C.rw_index_H5Dwrite_chunk] != nil }

// Filter is one stage of a dataset's pipeline.
type Filter struct {
	ID        int
	Parameter int // the first: a level, or the shuffle's item size
}

// Dataset is the chunked HDF5 dataset behind a variable.
type Dataset struct {
	Extent  []int // as last seen; on an unlimited dimension it can be short of the length
	Chunk   []int
	Filters []Filter
	Fill    []byte // what an unwritten chunk holds
	Plain   bool   // chunks hold values as memory does, and all pass the filters
	Early   bool   // HDF5 gives chunks their space as the dataset grows, not as they are written

	id       C.int64_t
	variable Ref
	kept     bool // its file closes it
}

const namesakePrefix = "_nc4_non_coord_"

// HasPrefix reports whether a committed variable is stored under a prefix, as
// one is that was defined with the name of a dimension but not as its coordinate.
func (f *File) HasPrefix(groupPath, variable string) bool {
	enter()
	defer leave()
	return f.hasPrefix(groupPath, variable)
}

func (f *File) hasPrefix(groupPath, variable string) bool {
	return f.hdf5 != 0 && C.call_H5Lexists(f.hdf5, text(path.Join(groupPath, namesakePrefix+variable)), C.rw_H5P_DEFAULT) > 0
}

func (f *File) openDataset(groupPath, variable string) C.int64_t {
	if f.hasPrefix(groupPath, variable) {
		variable = namesakePrefix + variable // the plain name opens the dimension
	}
	return C.call_H5Dopen2(f.hdf5, text(path.Join(groupPath, variable)), C.rw_H5P_DEFAULT)
}

// Dataset opens the dataset of a variable in a committed file. It returns nil
// if there is none that is chunked. The file cannot close while it is open.
// In a parallel file it is collective.
func (f *File) Dataset(v Ref, groupPath, variable string, ndims int, t Type) *Dataset {
	if f.hdf5 == 0 || ndims == 0 {
		return nil
	}
	if d := f.datasets[v]; d != nil {
		return d
	}
	enter()
	defer leave()
	d := &Dataset{id: f.openDataset(groupPath, variable), variable: v, kept: f.Writable && !f.parallel}
	if d.id < 0 {
		return nil
	}
	d.Chunk = slices.Repeat([]int{1}, ndims)
	if !d.measure(ndims) || t != String && !d.describe(ndims, t.Size()) {
		C.call_H5Dclose(d.id)
		return nil
	}
	if d.kept {
		f.datasets[v] = d
	}
	return d
}

// closeDatasets precedes whatever may make libnetcdf replace or rename one.
func (f *File) closeDatasets() {
	for _, d := range f.datasets {
		C.call_H5Dclose(d.id)
	}
	clear(f.datasets)
}

// measure finds the extent. That is all for strings, which count as chunks of
// one: asking for their properties crashes HDF5 once another handle that opened
// the file earlier has been closed.
func (d *Dataset) measure(ndims int) bool {
	space := C.call_H5Dget_space(d.id)
	defer C.call_H5Sclose(space)
	extent := make([]int, MaxRank)
	if int(C.call_H5Sget_simple_extent_dims(space, array[C.uint64_t](extent), nil)) != ndims {
		return false
	}
	d.Extent = extent[:ndims]
	return true
}

func (d *Dataset) describe(ndims, itemSize int) bool {
	properties := C.call_H5Dget_create_plist(d.id)
	defer C.call_H5Pclose(properties)
	if C.call_H5Pget_layout(properties) != C.rw_H5D_CHUNKED {
		return false
	}
	if int(C.call_H5Pget_chunk(properties, C.int(ndims), array[C.uint64_t](d.Chunk))) != ndims {
		return false
	}
	t := C.call_H5Dget_type(d.id)
	defer C.call_H5Tclose(t)

	filters := C.call_H5Pget_nfilters(properties)
	for i := range filters {
		var parameter C.uint
		n := C.size_t(1)
		id := C.call_H5Pget_filter2(properties, C.uint(i), nil, &n, &parameter, 0, nil, nil)
		d.Filters = append(d.Filters, Filter{int(id), int(int32(parameter))})
	}
	var time C.int
	d.Early = C.call_H5Pget_alloc_time(properties, &time) >= 0 && time == C.rw_H5D_ALLOC_TIME_EARLY
	var options C.uint // the only one leaves edge chunks unfiltered
	d.Plain = filters >= 0 && C.call_H5Pget_chunk_opts(properties, &options) >= 0 && options == 0 &&
		int(C.call_H5Tget_size(t)) == itemSize && int(C.call_H5Tget_precision(t)) == 8*itemSize &&
		(itemSize == 1 || C.call_H5Tget_order(t) != C.rw_H5T_ORDER_BE)
	if d.Plain {
		d.Fill = make([]byte, itemSize) // stays zero if the dataset defines none
		C.call_H5Pget_fill_value(properties, t, unsafe.Pointer(&d.Fill[0]))
	}
	return true
}

// Close releases the dataset, which may be nil.
func (d *Dataset) Close() {
	if d == nil || d.kept {
		return
	}
	enter()
	defer leave()
	C.call_H5Dclose(d.id)
}

// Measure brings Extent up to date.
func (d *Dataset) Measure() {
	enter()
	defer leave()
	d.measure(len(d.Extent))
}

// Grow gives the dataset an extent, which is nowhere short of its present one.
func (d *Dataset) Grow(extent []int) error {
	if slices.Equal(extent, d.Extent) {
		return nil
	}
	enter()
	defer leave()
	status, errno := C.call_H5Dset_extent(d.id, array[C.uint64_t](extent))
	if status >= 0 {
		d.Extent = extent
	}
	return checkHDF5(status, errno)
}

// ChunkSize is the stored size of the chunk that starts at origin, or 0 if it
// was never written.
func (d *Dataset) ChunkSize(origin []int) (int, error) {
	enter()
	defer leave()
	var size C.uint64_t
	status, errno := C.call_H5Dget_chunk_storage_size(d.id, array[C.uint64_t](origin), &size)
	if status >= 0 {
		return int(size), nil
	}
	if err := checkHDF5(status, errno); err.(*Error).Errno != 0 {
		return 0, err
	}
	// That call fails alike for an absent chunk and a damaged index. Reading
	// one value succeeds only for the first.
	var value C.uint64_t
	group, id := d.variable.ids()
	one := array[C.size_t](slices.Repeat([]int{1}, len(origin)))
	status, errno = C.call_nc_get_vars(group, id, array[C.size_t](origin), one, nil, unsafe.Pointer(&value))
	return 0, checkIO(status, errno)
}

// ReadChunk fills chunk, whose length is ChunkSize. Bit i of skipped is set if
// filter i was not applied to it.
func (d *Dataset) ReadChunk(origin []int, chunk []byte) (skipped uint32, err error) {
	enter()
	defer leave()
	var mask C.uint32_t
	at, into, size := array[C.uint64_t](origin), unsafe.Pointer(&chunk[0]), C.size_t(len(chunk))
	status, errno := C.call_H5Dread_chunk2(d.id, C.rw_H5P_DEFAULT, at, &mask, into, &size)
	if status == C.rw_NC_ENOTBUILT {
		status, errno = C.call_H5Dread_chunk1(d.id, C.rw_H5P_DEFAULT, at, &mask, into)
	}
	return uint32(mask), checkHDF5(status, errno)
}

// ResetFilters precedes WriteChunk if the chunk may have been stored without
// passing the filters. HDF5 (2.2) keeps that mark unless the size changes.
func (d *Dataset) ResetFilters(origin []int, chunk []byte) error {
	var size C.uint64_t
	enter()
	status := C.call_H5Dget_chunk_storage_size(d.id, array[C.uint64_t](origin), &size)
	leave()
	if status < 0 || int(size) != len(chunk) { // it fails for a chunk that was never written
		return nil
	}
	return d.WriteChunk(origin, chunk[:size-1])
}

// WriteChunk stores a chunk that has passed all the filters.
func (d *Dataset) WriteChunk(origin []int, chunk []byte) error {
	enter()
	defer leave()
	status, errno := C.call_H5Dwrite_chunk(d.id, C.rw_H5P_DEFAULT, 0, array[C.uint64_t](origin), C.size_t(len(chunk)), unsafe.Pointer(&chunk[0]))
	return checkHDF5(status, errno)
}
