// Package cuda reaches GPUs through the driver library alone, which it binds on first use. It needs no CUDA toolkit,
// and works in the primary contexts, which are those that CuPy, PyTorch and the CUDA runtime use.
package cuda

/*
#include <stdint.h>
#include "binding.h"

// Each function gets a slot for its address and a wrapper, since Go cannot call through a pointer.
#define BIND(symbol, parameters, arguments) \
	static CUresult (*symbol##_address) parameters; \
	static CUresult symbol parameters { return symbol##_address arguments; }
RW_CUDA_FUNCTIONS(BIND)

typedef struct { const char *name; void **address; } binding;
#define BINDING(symbol, parameters, arguments) {#symbol, (void **)&symbol##_address},
static binding binding_at(int i) {
	static const binding bindings[] = {RW_CUDA_FUNCTIONS(BINDING) {0}};
	return bindings[i];
}

// Handles stay integers in Go, whose collector must not meet the small ones that name default streams.
static CUresult retain_context(uintptr_t *context, CUdevice device) {
	return cuDevicePrimaryCtxRetain((CUcontext *)context, device);
}
static CUresult set_context(uintptr_t context) { return cuCtxSetCurrent((CUcontext)context); }
static CUresult push_context(uintptr_t context) { return cuCtxPushCurrent_v2((CUcontext)context); }
static CUresult pop_context(void) {
	CUcontext popped;
	return cuCtxPopCurrent_v2(&popped);
}
static CUresult wait_for_stream(uintptr_t stream) { return cuStreamSynchronize((CUstream)stream); }

static CUresult copy_rows(int upload, void *host, CUdeviceptr device, size_t width, size_t height, size_t pitch) {
	if (height == 1) return upload ? cuMemcpyHtoD_v2(device, host, width) : cuMemcpyDtoH_v2(host, device, width);
	rw_cuda_side packed = {.memory_type = RW_CU_MEMORYTYPE_HOST, .host = host, .pitch = width};
	rw_cuda_side spaced = {.memory_type = RW_CU_MEMORYTYPE_DEVICE, .device = device, .pitch = pitch};
	rw_cuda_rows rows = {upload ? packed : spaced, upload ? spaced : packed, width, height};
	return cuMemcpy2DUnaligned_v2(&rows);
}
*/
import "C"

import (
	"cmp"
	"runtime"
	"sync"
	"unsafe"

	"rankwise/core/dynlib"
	"rankwise/core/fault"
)

// Driver stands for the machine's CUDA driver. Its zero value is ready for use.
type Driver struct{}

// visible starts the driver and counts the GPUs.
var visible = sync.OnceValues(func() (int, error) {
	library, err := dynlib.Open("libcuda.so.1")
	if err != nil {
		return 0, fault.New(fault.Runtime, "there is no CUDA driver (%v); run on a node with an NVIDIA GPU, "+
			"and pass it into any container", err)
	}
	for i := C.int(0); C.binding_at(i).name != nil; i++ {
		binding := C.binding_at(i)
		name := C.GoString(binding.name)
		if *binding.address = library.Symbol(name); *binding.address == nil {
			return 0, fault.New(fault.Runtime, "the CUDA driver has no %s; upgrade it", name)
		}
	}
	var count C.int
	code := C.cuInit(0)
	if code == C.RW_CUDA_SUCCESS {
		code = C.cuDeviceGetCount(&count)
	}
	switch {
	case code == C.RW_CUDA_ERROR_NO_DEVICE || code == C.RW_CUDA_SUCCESS && count == 0:
		return 0, fault.New(fault.Runtime, "the CUDA driver finds no GPU; check CUDA_VISIBLE_DEVICES, and that the job asked for one")
	case code != C.RW_CUDA_SUCCESS:
		return 0, fault.New(fault.Runtime, "%v; check that nvidia-smi works", status("starting the CUDA driver", code))
	}
	return int(count), nil
})

// Count is the number of visible GPUs. It is at least 1, or the error says why there is none.
func (Driver) Count() (int, error) { return visible() }

// Names gives the model of each visible GPU.
func (Driver) Names() ([]string, error) {
	count, err := visible()
	if err != nil {
		return nil, err
	}
	names := make([]string, count)
	for ordinal := range names {
		device, err := deviceAt(ordinal)
		if err != nil {
			return nil, err
		}
		var name [256]C.char
		if err := status("naming a GPU", C.cuDeviceGetName(&name[0], C.int(len(name)), device)); err != nil {
			return nil, err
		}
		names[ordinal] = C.GoString(&name[0])
	}
	return names, nil
}

// Activate makes a GPU the calling thread's current device.
func (Driver) Activate(ordinal int) error {
	context, err := primaryContext(ordinal)
	if err != nil {
		return err
	}
	return status("selecting the GPU", C.set_context(context))
}

var (
	contextsLock sync.Mutex
	contexts     = map[int]C.uintptr_t{} // retained for the life of the process
)

func primaryContext(ordinal int) (C.uintptr_t, error) {
	contextsLock.Lock()
	defer contextsLock.Unlock()
	if context, retained := contexts[ordinal]; retained {
		return context, nil
	}
	device, err := deviceAt(ordinal)
	if err != nil {
		return 0, err
	}
	var context C.uintptr_t
	if err := status("opening the GPU", C.retain_context(&context, device)); err != nil {
		return 0, err
	}
	contexts[ordinal] = context
	return context, nil
}

func deviceAt(ordinal int) (device C.CUdevice, err error) {
	if _, err := visible(); err != nil {
		return 0, err
	}
	err = status("finding the GPU", C.cuDeviceGet(&device, C.int(ordinal)))
	return device, err
}

// Push makes the GPU of an array current on the calling thread, until Pop.
func Push(ordinal int) error {
	if err := needDriver(); err != nil {
		return err
	}
	context, err := primaryContext(ordinal)
	if err != nil {
		return err
	}
	return status("selecting the GPU", C.push_context(context))
}

// Pop restores the device that the calling thread had before Push.
func Pop() error {
	if err := needDriver(); err != nil {
		return err
	}
	return status("restoring the current GPU", C.pop_context())
}

func onDevice(ordinal int, work func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := Push(ordinal); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, Pop()) }()
	return work()
}

func needDriver() error {
	if _, err := visible(); err != nil {
		return fault.New(fault.Runtime, "the array is on a GPU, but %v", err)
	}
	return nil
}

// ordinalOf finds the GPU that an address belongs to.
func ordinalOf(address uint64) (int, error) {
	if err := needDriver(); err != nil {
		return 0, err
	}
	var ordinal C.int
	code := C.cuPointerGetAttribute(unsafe.Pointer(&ordinal), C.RW_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, C.CUdeviceptr(address))
	if err := status("looking up the array's address", code); err != nil {
		return 0, fault.New(fault.Value, "%v; the array must be in the memory of a visible GPU", err)
	}
	return int(ordinal), nil
}

func (s Stream) wait() error {
	const action = "waiting for the GPU"
	switch s {
	case NoStream:
		return nil
	case AnyStream:
		return status(action, C.cuCtxSynchronize())
	}
	return status(action, C.wait_for_stream(C.uintptr_t(s)))
}

// allocatePinned returns host memory that every GPU can copy to and from at full speed.
func allocatePinned(size int) ([]byte, error) {
	var memory unsafe.Pointer
	code := C.cuMemHostAlloc(&memory, C.size_t(size), C.RW_CU_MEMHOSTALLOC_PORTABLE)
	if code == C.RW_CUDA_ERROR_OUT_OF_MEMORY {
		return nil, fault.New(fault.Memory, "out of memory: cannot pin %d bytes of host memory for a GPU array; pass it in parts", size)
	}
	if err := status("pinning host memory", code); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(memory), size), nil
}

// freePinned has nobody to tell of a failure, which means that the driver has shut down and taken the memory with it.
func freePinned(memory []byte) {
	C.cuMemFreeHost(unsafe.Pointer(&memory[0]))
}

type direction C.int

const (
	download direction = iota
	upload
)

// copyRows moves rows that are a stride apart on the GPU, and back to back in host.
func copyRows(way direction, host []byte, device uint64, width int, rows axis) error {
	return status("copying between GPU and host", C.copy_rows(C.int(way), unsafe.Pointer(&host[0]), C.CUdeviceptr(device),
		C.size_t(width), C.size_t(rows.size), C.size_t(rows.stride)))
}

func status(action string, code C.CUresult) error {
	if code == C.RW_CUDA_SUCCESS {
		return nil
	}
	var text *C.char
	C.cuGetErrorString(code, &text)
	return fault.New(fault.Runtime, "%s failed with CUDA error %d: %s", action, int(code), C.GoString(text))
}
