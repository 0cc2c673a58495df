//go:build !amd64

package chunk

import "hash/adler32"

func checksum(data []byte) uint32 { return adler32.Checksum(data) }
