package execctx

import (
	"fmt"
	"math"
	"regexp"
	"strconv"

	"rankwise/core/fault"
)

// The kinds of device.
const (
	CPU  = "cpu"
	CUDA = "cuda"
)

// Device is where work runs.
type Device struct {
	Kind    string `json:"kind"`
	Ordinal int    `json:"ordinal"` // -1 for the CPU
	// ByRank marks a bare "cuda": the ordinal follows the rank's position on its node.
	ByRank bool `json:"by_rank"`
}

var host = Device{Kind: CPU, Ordinal: -1}

// GPUs is what a context needs of the CUDA driver.
type GPUs interface {
	// Count is the number of visible GPUs. It is at least 1, or the error says why there is none.
	Count() (int, error)
	// Activate makes a GPU the calling thread's current device.
	Activate(ordinal int) error
}

var deviceGrammar = regexp.MustCompile(`^(?:cuda|gpu)(?::([0-9]+))?$`)

// ParseDevice reads a device's name. It does not ask whether the device exists.
func ParseDevice(name string) (Device, error) {
	if name == CPU {
		return host, nil
	}
	match := deviceGrammar.FindStringSubmatch(name)
	if match == nil {
		return Device{}, badDevice(name)
	}
	if match[1] == "" {
		return Device{Kind: CUDA, ByRank: true}, nil
	}
	ordinal, err := strconv.ParseInt(match[1], 10, 32)
	if err != nil {
		return Device{}, badDevice(name)
	}
	if ordinal > math.MaxInt16 {
		return Device{}, fault.New(fault.Value, "Ordinal value too large in device %q: the limit is %d", name, math.MaxInt16)
	}
	return Device{Kind: CUDA, Ordinal: int(ordinal)}, nil
}

func badDevice(name string) error {
	return fault.New(fault.Value, "invalid device %q: expected cpu, cuda, cuda:<ordinal>, gpu or gpu:<ordinal>", name)
}

// String is the name that ParseDevice reads back.
func (d Device) String() string {
	if d.Kind == CPU || d.ByRank {
		return d.Kind
	}
	return fmt.Sprintf("%s:%d", d.Kind, d.Ordinal)
}

// selectDevice turns the device asked for into one that exists, and activates it. The warning is empty if they are
// the same.
func (c Context) selectDevice(wanted Device, place Place, gpus GPUs) (found Device, warning string, err error) {
	if wanted.Kind == CPU {
		return host, "", nil
	}
	count, cause := gpus.Count()
	switch {
	case cause != nil && c.RequireDevice:
		return Device{}, "", fault.New(fault.Value, "device %q is required, but no GPU is visible: %v", wanted, cause)
	case cause != nil:
		return host, fmt.Sprintf("device %q is changed to the CPU, because no GPU is visible: %v. "+
			"Pass require_device=True to make this an error.", wanted, cause), nil
	}
	found = wanted
	switch {
	case wanted.ByRank:
		found.Ordinal = place.LocalRank % count
	case wanted.Ordinal >= count && (c.FailOnInvalidGPUID || c.RequireDevice):
		return Device{}, "", fault.New(fault.Value, "only %d GPUs are visible, so ordinal %d is invalid: choose one below %d",
			count, wanted.Ordinal, count)
	case wanted.Ordinal >= count:
		found.Ordinal %= count
		warning = fmt.Sprintf("only %d GPUs are visible, so device %q is changed to %q", count, wanted, found)
	}
	return found, warning, gpus.Activate(found.Ordinal)
}

// Enter prepares the calling thread for a collective call: a bare "cuda" now knows its rank, and takes that rank's GPU.
func (c Context) Enter(place Place, gpus GPUs) error {
	if !c.Device.ByRank {
		return nil
	}
	_, _, err := c.selectDevice(c.Device, place, gpus)
	return err
}
