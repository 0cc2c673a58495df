package main

// #include "guard.h"
import "C"

import "rankwise/core/files"

//export filesList
func filesList(request *C.rw_request, reply *C.rw_reply) C.int {
	type options struct {
		Files []string `json:"files"`
	}
	return withOptions(request, reply, func(o options) (any, error) { return files.Parts(o.Files) })
}

//export fileVersion
func fileVersion(request *C.rw_request, reply *C.rw_reply) C.int {
	type file struct {
		Path    string         `json:"path"`
		Size    int64          `json:"size"`
		Version *files.Version `json:"version"`
	}
	return withOptions(request, reply, func(f file) (_ any, err error) {
		var reader *files.Reader
		if f.Version == nil {
			reader, err = files.Current(f.Path)
		} else {
			reader, err = files.Open(f.Path, f.Size, *f.Version)
		}
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		return file{f.Path, reader.Size, &reader.Version}, nil
	})
}

//export folderDraft
func folderDraft(request *C.rw_request, reply *C.rw_reply) C.int {
	type options struct {
		Folder    string `json:"folder"`
		Extension string `json:"extension"`
	}
	return withOptions(request, reply, func(o options) (any, error) { return files.DraftFolder(o.Folder, o.Extension) })
}

//export folderFinish
func folderFinish(request *C.rw_request, reply *C.rw_reply) C.int {
	type options struct {
		Draft   files.FolderDraft `json:"draft"`
		Publish bool              `json:"publish"`
	}
	return withOptions(request, reply, func(o options) (any, error) {
		if o.Publish {
			return nil, o.Draft.Publish()
		}
		o.Draft.Discard()
		return nil, nil
	})
}
