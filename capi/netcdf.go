package main

// #include "rankwise.h"
import "C"

import (
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ncfile/transfer"
)

// onFile gives body the request's file and options.
func onFile[Options any](body func(c *call, f *ncfile.File, o Options) error) func(c *call) error {
	return onObject(func(c *call, f *ncfile.File) error {
		var options Options
		if err := c.options(&options); err != nil {
			return err
		}
		return body(c, f, options)
	})
}

//export ncProbe
func ncProbe(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var options struct {
			Library []byte `json:"library"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		if err := libnc.Load(string(options.Library)); err != nil {
			return err
		}
		return c.answer(map[string]bool{"zstd": libnc.HasFilter(libnc.Zstd), "direct_chunks": libnc.ReachesChunks()})
	})
}

//export ncNew
func ncNew(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error { return c.answer(newHandle(&ncfile.File{})) })
}

//export ncOpen
func ncOpen(request *C.rw_request, reply *C.rw_reply) C.int {
	type options struct {
		ncfile.Options
		Background uint64 `json:"background"`
	}
	return collective(request, reply, "open", onFile(func(c *call, f *ncfile.File, o options) (err error) {
		if o.Background != 0 {
			if o.Options.Background, err = groupOf(C.rw_handle(o.Background)); err != nil {
				return err
			}
		}
		return f.Open(c.group, o.Options)
	}))
}

//export ncClose
func ncClose(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "close", onFile(func(c *call, f *ncfile.File, _ struct{}) error {
		return f.Close(c.group)
	}))
}

//export ncEnter
func ncEnter(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "enter", onFile(func(c *call, f *ncfile.File, _ struct{}) error {
		return f.Enter(c.group)
	}))
}

//export ncLeave
func ncLeave(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "leave", onFile(func(c *call, f *ncfile.File, o ownError) error {
		return f.Leave(c.group, o.Error)
	}))
}

type ncInquiry struct {
	About string `json:"about"`
	Name  string `json:"name"`
	Var   string `json:"var"`
	Type  string `json:"type"`
	ncfile.VarQuery
}

func (q ncInquiry) ask(f *ncfile.File) (any, error) {
	switch q.About {
	case "open":
		return f.IsOpen(), nil
	case "file":
		return f.Status()
	case "group":
		return f.Group(q.Name)
	case "dim":
		return f.Dim(q.Name)
	case "var":
		return f.Var(q.Name, q.VarQuery)
	case "att":
		return f.Att(q.Var, q.Name, q.Type)
	case "atts":
		return f.Atts(q.Var)
	case "has_att":
		return f.HasAtt(q.Var, q.Name)
	}
	return nil, fault.New(fault.Value, "there is no inquiry about %q", q.About)
}

//export ncInquire
func ncInquire(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, onFile(func(c *call, f *ncfile.File, q ncInquiry) error {
		result, err := q.ask(f)
		if err != nil {
			return err
		}
		return c.answer(result)
	}))
}

type ncName struct {
	Name string `json:"name"`
}

//export ncSetGroup
func ncSetGroup(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, onFile(func(c *call, f *ncfile.File, o ncName) error { return f.SetGroup(o.Name) }))
}

type ncChange struct {
	Edit string              `json:"edit"`
	Name string              `json:"name"`
	To   string              `json:"to"`
	Var  string              `json:"var"`
	Size int                 `json:"size"`
	Atts []catalog.Attribute `json:"atts"`
}

func (e ncChange) apply(g *group.Group, f *ncfile.File) error {
	switch e.Edit {
	case "sync":
		return f.Sync(g)
	case "def_grp":
		return f.DefGroup(g, e.Name)
	case "def_grp_p":
		return f.DefGroups(g, e.Name)
	case "def_dim":
		return f.DefDim(g, e.Name, e.Size)
	case "rename_grp":
		return f.RenameGroup(g, e.Name, e.To)
	case "rename_dim":
		return f.RenameDim(g, e.Name, e.To)
	case "rename_var":
		return f.RenameVar(g, e.Name, e.To)
	case "put_att", "put_atts":
		return f.PutAtts(g, e.Var, e.Atts, e.Edit == "put_att")
	case "del_att":
		return f.DelAtt(g, e.Var, e.Name)
	case "rename_att":
		return f.RenameAtt(g, e.Var, e.Name, e.To)
	}
	return fault.New(fault.Value, "there is no edit %q", e.Edit)
}

//export ncEdit
func ncEdit(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "edit", onFile(func(c *call, f *ncfile.File, e ncChange) error {
		return e.apply(c.group, f)
	}))
}

// withData adds the request's array to a write, unless that needs none.
func withData(c *call, w transfer.Write) (_ transfer.Write, err error) {
	if c.arrayCount() > 0 || w.Counts(c.group.Rank()) {
		w.Data, err = c.array(0)
	}
	return w, err
}

//export ncDefVar
func ncDefVar(request *C.rw_request, reply *C.rw_reply) C.int {
	type options struct {
		ncfile.Definition
		Write *transfer.Write `json:"write"`
		Stack *int            `json:"stack"`
	}
	return collective(request, reply, "def_var", onFile(func(c *call, f *ncfile.File, o options) error {
		if o.Write == nil {
			return f.DefVar(c.group, o.Definition)
		}
		w, err := withData(c, *o.Write)
		if err != nil {
			return err
		}
		var done struct {
			Written bool `json:"written"`
			Start   int  `json:"start"`
		}
		if o.Stack != nil {
			done.Start, done.Written, err = f.DefPutDim(c.group, o.Definition, *o.Stack, w)
		} else {
			done.Written, err = f.DefPutVar(c.group, o.Definition, w)
		}
		if err != nil {
			return err
		}
		return c.answer(done)
	}))
}

//export ncPutVar
func ncPutVar(request *C.rw_request, reply *C.rw_reply) C.int {
	type options struct {
		Name string `json:"name"`
		transfer.Write
	}
	return collective(request, reply, "put_var", onFile(func(c *call, f *ncfile.File, o options) error {
		w, err := withData(c, o.Write)
		if err != nil {
			return err
		}
		written, err := f.PutVar(c.group, o.Name, w)
		if err != nil {
			return err
		}
		return c.answer(written)
	}))
}

func getVar(get func(*ncfile.File, *group.Group, string, transfer.Read) (*mem.Block, error)) func(c *call) error {
	type options struct {
		Name string `json:"name"`
		transfer.Read
	}
	return onFile(func(c *call, f *ncfile.File, o options) (err error) {
		if o.Text != catalog.String {
			if o.Out, err = c.output(0); err != nil {
				return err
			}
		}
		strings, err := get(f, c.group, o.Name, o.Read)
		if strings != nil {
			c.giveBuffer(strings)
		}
		return err
	})
}

//export ncGetVar
func ncGetVar(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "get_var", getVar((*ncfile.File).GetVar))
}

//export ncGetVarLocal
func ncGetVarLocal(request *C.rw_request, reply *C.rw_reply) C.int {
	return solo(request, reply, getVar((*ncfile.File).GetVarAlone))
}
