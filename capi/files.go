package main

// #include "guard.h"
import "C"

import "rankwise/core/files"

//export filesList
func filesList(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var options struct {
			Files []string `json:"files"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		parts, err := files.Parts(options.Files)
		if err != nil {
			return err
		}
		return c.answer(parts)
	})
}

//export fileVersion
func fileVersion(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) (err error) {
		var file struct {
			Path    string         `json:"path"`
			Size    int64          `json:"size"`
			Version *files.Version `json:"version"`
		}
		if err := c.options(&file); err != nil {
			return err
		}
		var reader *files.Reader
		if file.Version == nil {
			reader, err = files.Current(file.Path)
		} else {
			reader, err = files.Open(file.Path, file.Size, *file.Version)
		}
		if err != nil {
			return err
		}
		defer reader.Close()
		file.Size, file.Version = reader.Size, &reader.Version
		return c.answer(file)
	})
}

//export folderDraft
func folderDraft(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var options struct {
			Folder    string `json:"folder"`
			Extension string `json:"extension"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		draft, err := files.DraftFolder(options.Folder, options.Extension)
		if err != nil {
			return err
		}
		return c.answer(draft)
	})
}

//export folderFinish
func folderFinish(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var options struct {
			Draft   files.FolderDraft `json:"draft"`
			Publish bool              `json:"publish"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		if options.Publish {
			return options.Draft.Publish()
		}
		options.Draft.Discard()
		return nil
	})
}
