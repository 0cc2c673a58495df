// Package files is what readers and writers share: globs, the version of a file that is being
// read, drafts that replace a file or folder whole, and appends that survive a kill.
package files

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrFolder is the refusal to replace a file that could itself be written.
var ErrFolder = errors.New("a file is replaced only once the new one is complete, which takes permission to write in its folder")

// Absolute does not clean the path as filepath.Abs does, because "link/.." is
// not the folder that holds the link.
func Absolute(name string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	here, err := os.Getwd()
	return here + "/" + name, err
}

// Destination gives the absolute path that writing to name would reach,
// whether or not it exists. A draft must replace that, and not a link to it.
func Destination(name string) (string, error) {
	const mostLinks = 40 // as in Linux
	path, err := Absolute(name)
	if err != nil {
		return "", err
	}
	for range mostLinks {
		next, err := os.Readlink(path)
		if err != nil {
			return path, nil // not a link; opening it reports any other trouble
		}
		if folder, _ := filepath.Split(path); !filepath.IsAbs(next) {
			next = folder + next
		}
		path = next
	}
	return "", syscall.ELOOP
}

// Create makes an empty draft beside its destination, with the permissions of
// the file that is there, if any.
func Create(destination string) (*os.File, error) {
	old, err := os.Stat(destination)
	if errors.Is(err, fs.ErrNotExist) {
		return createBeside(destination)
	}
	if err == nil {
		err = unix.Access(destination, unix.W_OK) // a rename would ignore its protection
	}
	if err != nil {
		return nil, err
	}
	file, err := createBeside(destination)
	if errors.Is(err, fs.ErrPermission) {
		return nil, ErrFolder
	} else if err != nil {
		return nil, err
	}
	// Its writers open it by name. Some file systems have no permissions.
	_ = file.Chmod(old.Mode().Perm() | 0o600)
	return file, nil
}

func createBeside(destination string) (*os.File, error) {
	return os.OpenFile(draftName(destination), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// draftName is a new hidden name beside a destination.
func draftName(destination string) string {
	const longestStem = 200 // a name has at most 255 bytes
	folder, name := filepath.Split(destination)
	stem := strings.ToValidUTF8(name[:min(len(name), longestStem)], "")
	return folder + "." + stem + "." + token() + ".part"
}

func token() string { return rand.Text()[:8] }
