package main

// #include "operand_plain.h"
import "C"

import (
	"cmp"
	"unsafe"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
	"rankwise/core/operand"
	"rankwise/core/operator"
)

// operandArrays are the request's input and, if it has one, its output.
func operandArrays(c *call) (x ndarray.View, out *ndarray.View, err error) {
	if x, err = c.array(0); err != nil || c.arrayCount() == 1 {
		return x, nil, err
	}
	output, err := c.output(1)
	return x, &output, err
}

func giveResult(c *call, result *operand.Result) error {
	if result == nil {
		return nil
	}
	if result.Block != nil {
		c.giveBuffer(result.Block)
	}
	return c.answer(struct {
		Type   string `json:"dtype"`
		Shape  []int  `json:"shape"`
		Counts []int  `json:"counts,omitempty"`
		Label  string `json:"label,omitempty"`
		Masked bool   `json:"masked,omitempty"`
	}{result.Type.String(), append([]int{}, result.Shape...), result.Counts, result.Label, result.Masked})
}

// targetOf keeps a negative root from passing for one of the other targets.
func targetOf(g *group.Group, root *int, scatter bool) (exchange.Target, error) {
	switch {
	case scatter:
		return exchange.ToOwners, nil
	case root == nil:
		return exchange.ToAll, nil
	}
	return exchange.Target(*root), exchange.CheckRoot(g, *root)
}

// scanTarget is target, unless scan names a kind of scan.
func scanTarget(target exchange.Target, scan string) (exchange.Target, error) {
	switch scan {
	case "":
		return target, nil
	case "inclusive":
		return exchange.ToPrefixes, nil
	case "exclusive":
		return exchange.ToExclusivePrefixes, nil
	}
	return target, fault.New(fault.Value, `scan must be "inclusive" or "exclusive", not %q`, scan)
}

// combine runs the request's callback, whose result is valid until it next runs.
func (c *call) combine(lower, higher []byte) []byte {
	result := C.request_combine(c.request, unsafe.Pointer(unsafe.SliceData(lower)), C.size_t(len(lower)),
		unsafe.Pointer(unsafe.SliceData(higher)), C.size_t(len(higher)))
	return unsafe.Slice((*byte)(result.data), result.size)
}

// A moveRequest is the arguments of one of the calls that only move data.
type moveRequest struct {
	Name     string          `json:"name"`
	Agree    [][2]string     `json:"agree"`
	Compress bool            `json:"compress"`
	Label    string          `json:"label"`
	Encoded  bool            `json:"encoded"`
	Masked   bool            `json:"masked"`
	Root     *int            `json:"root"`
	Counts   []int           `json:"counts"`
	Ranges   []operand.Range `json:"ranges"`
	Scan     string          `json:"scan"`
	InTurn   bool            `json:"in_turn"`

	call *call
	x    ndarray.View
	move operand.Move
}

func (m *moveRequest) root() int { return *cmp.Or(m.Root, new(0)) }

func moveOperand(request *C.rw_request, reply *C.rw_reply, name string, run func(*group.Group, *moveRequest) (*operand.Result, error)) C.int {
	return collective(request, reply, name, func(c *call) error {
		x, out, err := operandArrays(c)
		m := &moveRequest{Name: name, call: c, x: x}
		if err := cmp.Or(err, c.options(m)); err != nil {
			return err
		}
		if m.Ranges != nil && m.Counts != nil {
			return fault.New(fault.Value, "ranges cannot go with counts")
		}
		m.move = operand.Move{Call: group.Call{Name: m.Name}, Compress: m.Compress, Out: out, Label: m.Label, Encoded: m.Encoded, Masked: m.Masked}
		for _, arg := range m.Agree {
			m.move.Call.Args = append(m.move.Call.Args, group.Text(arg[0], arg[1]))
		}
		result, err := run(c.group, m)
		if err != nil {
			return err
		}
		return giveResult(c, result)
	})
}

//export operandBroadcast
func operandBroadcast(request *C.rw_request, reply *C.rw_reply) C.int {
	return moveOperand(request, reply, "bcast", func(g *group.Group, m *moveRequest) (*operand.Result, error) {
		return operand.Broadcast(g, m.move, m.x, m.root())
	})
}

//export operandScatter
func operandScatter(request *C.rw_request, reply *C.rw_reply) C.int {
	return moveOperand(request, reply, "scatter", func(g *group.Group, m *moveRequest) (*operand.Result, error) {
		if m.Ranges != nil {
			return nil, operand.ScatterRanges(g, m.move, m.x, m.Ranges, m.root())
		}
		return operand.Scatter(g, m.move, m.x, m.root(), m.Counts)
	})
}

//export operandGather
func operandGather(request *C.rw_request, reply *C.rw_reply) C.int {
	return moveOperand(request, reply, "gather", func(g *group.Group, m *moveRequest) (*operand.Result, error) {
		target, err := targetOf(g, m.Root, false)
		switch {
		case err != nil:
			return nil, err
		case m.Ranges != nil:
			return nil, operand.GatherRanges(g, m.move, m.x, m.Ranges, target)
		}
		return operand.Gather(g, m.move, m.x, target)
	})
}

//export operandAllToAll
func operandAllToAll(request *C.rw_request, reply *C.rw_reply) C.int {
	return moveOperand(request, reply, "alltoall", func(g *group.Group, m *moveRequest) (*operand.Result, error) {
		return operand.AllToAll(g, m.move, m.x, m.Counts)
	})
}

//export operandMerge
func operandMerge(request *C.rw_request, reply *C.rw_reply) C.int {
	return moveOperand(request, reply, "merge", func(g *group.Group, m *moveRequest) (*operand.Result, error) {
		target, badRoot := targetOf(g, m.Root, false)
		target, badScan := scanTarget(target, m.Scan)
		if err := cmp.Or(badRoot, badScan); err != nil {
			return nil, err
		}
		if request.combine == nil {
			return nil, fault.New(fault.Value, "rw_merge needs the request's combine")
		}
		return operand.Merge(g, m.move, m.x, target, m.InTurn, func(lower, higher []byte) ([]byte, error) {
			return append(lower[:0], m.call.combine(lower, higher)...), nil
		})
	})
}

//export operandReduce
func operandReduce(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "reduce", func(c *call) error {
		options := struct {
			Op       string `json:"op"`
			Root     *int   `json:"root"`
			Scatter  bool   `json:"scatter"`
			Scan     string `json:"scan"`
			Counts   []int  `json:"counts"`
			Compress bool   `json:"compress"`
			Masked   bool   `json:"masked"`
			DryRun   bool   `json:"dry_run"`
		}{Op: "sum"}
		x, out, err := operandArrays(c)
		if err := cmp.Or(err, c.options(&options)); err != nil {
			return err
		}
		r := operand.Reduction{Name: options.Op, Counts: options.Counts, Compress: options.Compress, Out: out, Masked: options.Masked, DryRun: options.DryRun}
		if request.combine != nil {
			r.Kernel = func(dst, lower, higher []byte) { copy(dst, c.combine(lower, higher)) }
		} else if !r.DryRun {
			r.Op, err = operator.Parse(options.Op)
		}
		target, badRoot := targetOf(c.group, options.Root, options.Scatter)
		var badScan error
		r.Target, badScan = scanTarget(target, options.Scan)
		if err := cmp.Or(err, badRoot, badScan); err != nil {
			return err
		}
		result, err := operand.Reduce(c.group, r, x)
		if err != nil {
			return err
		}
		return giveResult(c, result)
	})
}

func plainArguments(request *C.rw_request) *C.plain_request {
	return (*C.plain_request)(unsafe.Pointer(request))
}

//export operandAllreduce
func operandAllreduce(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "allreduce", func(c *call) error {
		x, badInput := c.array(0)
		out, badOutput := c.output(1)
		if err := cmp.Or(badInput, badOutput); err != nil {
			return err
		}
		op := plainArguments(request).op
		result, err := operand.Allreduce(c.group, operator.Op(op&^C.RW_OR_WIDER), x, out, op&C.RW_OR_WIDER != 0)
		if err != nil {
			return err
		}
		return giveResult(c, result)
	})
}

//export operandReduceNumber
func operandReduceNumber(request *C.rw_request, reply *C.rw_reply) C.int {
	plain := plainArguments(request)
	return collective(request, reply, exchange.Target(plain.root).Reduction(), func(c *call) error {
		bits := (*uint64)(unsafe.Pointer(&plain.number.value))
		total, err := operand.ReduceNumber(c.group, operator.Op(plain.op), exchange.Target(plain.root), operand.Number{Type: ndarray.Type(plain.number._type), Bits: *bits})
		if err == nil {
			plain.number._type, *bits = C.int32_t(total.Type), total.Bits
		}
		return err
	})
}

//export operandFsum
func operandFsum(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "fsum", func(c *call) error {
		var options struct {
			Keep   *int              `json:"keep"`
			Masked bool              `json:"masked"`
			Labels map[string]string `json:"labels"`
		}
		x, err := c.array(0)
		if err := cmp.Or(err, c.options(&options)); err != nil {
			return err
		}
		result, err := operand.Fsum(c.group, x, *cmp.Or(options.Keep, new(0)), options.Masked, options.Labels)
		if err != nil {
			return err
		}
		if options.Keep != nil {
			return giveResult(c, result)
		}
		defer result.Block.Free()
		return c.answer(mem.As[uint64](result.Block.Bytes)[0])
	})
}
