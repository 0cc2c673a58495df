package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"rankwise/core/fault"
)

// A Part is a file of a table that may be stored in many.
type Part struct {
	Path string `json:"path"`
	// Below is the end of Path that a folder or a wildcard supplied.
	Below string `json:"below"`
}

// Parts lists the files that paths, folders and glob patterns name. In a folder, at any depth, those
// are the files whose names do not begin with "." or "_".
func Parts(patterns []string) (parts []Part, err error) {
	for _, pattern := range patterns {
		paths, err := Match(pattern)
		if err != nil {
			return nil, err
		}
		before := len(parts)
		for _, path := range paths {
			given := pattern
			if path != pattern {
				given, _ = filepath.Split(pattern[:strings.IndexAny(pattern, wildcards)])
			} else if aside := asideName(path); !exists(path) && exists(aside) {
				path, given = aside, aside
			}
			found, err := filesUnder(path, path != given, nil)
			if err != nil {
				return nil, err
			}
			for _, file := range found {
				parts = append(parts, Part{file, strings.TrimPrefix(file, given)})
			}
		}
		if len(parts) == before {
			return nil, Fault(pattern, syscall.ENOENT, "%s holds no data files", pattern)
		}
	}
	return parts, nil
}

// filesUnder follows links, but not to a folder above. What was found, not named, may be passed over.
func filesUnder(path string, found bool, above []fs.FileInfo) (paths []string, err error) {
	name := filepath.Base(path)
	if found && name[0] == '_' && !strings.Contains(name, "=") {
		return nil, nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, CannotRead(path, err)
	case !info.IsDir():
		return []string{path}, nil
	case slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }):
		return nil, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, CannotRead(path, err)
	}
	for _, entry := range entries {
		if entry.Name() == "_delta_log" {
			return nil, fault.New(fault.Value, "%s is a Delta Lake table, whose folder also keeps rows that were deleted or replaced; pass the list of its current files, which deltalake.DeltaTable(path).file_uris() gives", path)
		}
		if entry.Name()[0] == '.' {
			continue
		}
		inner, err := filesUnder(strings.TrimSuffix(path, "/")+"/"+entry.Name(), true, append(above, info))
		if err != nil {
			return nil, err
		}
		paths = append(paths, inner...)
	}
	return paths, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// A FolderDraft is a hidden folder that takes the place of another when it is complete.
type FolderDraft struct {
	Name        string `json:"name"` // as the user gave it
	Destination string `json:"destination"`
	Path        string `json:"path"`
	// Ending is how the names of its files must end. It marks them as ours to delete, and keeps a
	// reader from taking a part of a later version for one of this.
	Ending string `json:"ending"`
}

var ownName = regexp.MustCompile(`-rankwise-[A-Z2-7]{8}\.\w+$`)

// DraftFolder begins to replace a folder that holds only the files of earlier drafts, if it exists.
func DraftFolder(name, extension string) (d FolderDraft, err error) {
	d.Name = name
	if d.Destination, err = Destination(strings.TrimRight(name, "/")); err == nil {
		if exists(asideName(d.Destination)) && !exists(d.Destination) {
			err = os.Rename(asideName(d.Destination), d.Destination)
		}
	}
	if err == nil {
		err = d.checkReplaceable()
	}
	if err == nil {
		d.Path, d.Ending = draftName(d.Destination), "-rankwise-"+token()+extension
		err = os.Mkdir(d.Path, 0o777)
	}
	if old, missing := os.Stat(d.Destination); err == nil && missing == nil {
		_ = os.Chmod(d.Path, old.Mode()|0o700) // some file systems have no permissions
	}
	return d, CannotWrite(name, err)
}

func (d FolderDraft) checkReplaceable() error {
	info, err := os.Stat(d.Destination)
	here, _ := os.Stat(".")
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return Fault(d.Name, syscall.EEXIST, "cannot write the folder %s: a file has that name; remove it or choose another", d.Name)
	case os.SameFile(info, here):
		return Fault(d.Name, syscall.EBUSY, "cannot replace %s: it is the working folder; name a folder inside it", d.Name)
	}
	if err := unix.Access(d.Destination, unix.W_OK); err != nil { // a rename would ignore its protection
		return err
	}
	return fs.WalkDir(os.DirFS(d.Destination), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !isOwn(entry) {
			return Fault(d.Name, syscall.EEXIST, "cannot replace the folder %s: it holds %s, which rankwise did not write; remove it or choose another folder", d.Name, path)
		}
		return err
	})
}

func isOwn(entry fs.DirEntry) bool {
	return entry.Type().IsRegular() && ownName.MatchString(entry.Name())
}

// exchange swaps two names at once. Tests replace it.
var exchange = func(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}

// asideName is where a folder waits while the new one takes its name, if the file system cannot swap
// them. After a kill in that moment, Parts and DraftFolder find it there.
func asideName(destination string) string {
	folder, name := filepath.Split(strings.TrimRight(destination, "/"))
	return folder + "." + name + ".old"
}

// Publish gives the draft its name, and deletes the earlier version.
func (d FolderDraft) Publish() error {
	if err := d.checkReplaceable(); err != nil {
		return CannotWrite(d.Name, err)
	}
	if !exists(d.Destination) {
		return CannotWrite(d.Name, os.Rename(d.Path, d.Destination))
	}
	if exchange(d.Path, d.Destination) == nil {
		removeOwn(d.Path)
		return nil
	}
	aside := asideName(d.Destination)
	removeOwn(aside)
	if err := os.Rename(d.Destination, aside); err != nil {
		return CannotWrite(d.Name, err)
	}
	if err := os.Rename(d.Path, d.Destination); err != nil {
		_ = os.Rename(aside, d.Destination)
		return CannotWrite(d.Name, err)
	}
	// Under the draft's name, a half-deleted folder can never be taken for the table.
	if os.Rename(aside, d.Path) == nil {
		removeOwn(d.Path)
	}
	return nil
}

// Discard deletes a draft that was not published.
func (d FolderDraft) Discard() { removeOwn(d.Path) }

// removeOwn deletes our files under a folder, and the folders that are then empty. What it cannot
// delete is hidden, and harms no result.
func removeOwn(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if path := folder + "/" + entry.Name(); entry.IsDir() {
			removeOwn(path)
		} else if isOwn(entry) {
			_ = os.Remove(path)
		}
	}
	_ = syscall.Rmdir(folder)
}
