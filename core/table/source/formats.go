package source

import (
	"bytes"
	"regexp"

	"rankwise/core/fault"
)

// signatureBytes holds a zip's first entry's name, which tells a spreadsheet from other archives.
const signatureBytes = 128

const (
	gzipMagic = "\x1f\x8b\x08"
	zstdMagic = "\x28\xb5\x2f\xfd"

	unpack    = "unpack it first, or compress it as .gz or .zst"
	rename    = "rename it, since only names that end in .gz or .zst are decompressed"
	saveAsCSV = "save the sheet as CSV"
)

// Each signature is more than a header could spell: "PAR1,PAR2" is a table.
var (
	bzip2Start = regexp.MustCompile(`^BZh[1-9](1AY&SY|\x17rE8P)`)
	xlsxEntry  = regexp.MustCompile(`\[Content_Types\]\.xml|_rels/|docProps/|xl/`)
)

// formatOf names the format that a file's first bytes show, if that is not its text.
func (f File) formatOf(first []byte) (format, advice string) {
	begins := func(magic string) bool { return bytes.HasPrefix(first, []byte(magic)) }
	switch zip := begins("PK\x03\x04") || begins("PK\x05\x06"); {
	case begins("PAR1\x15"):
		return "a Parquet file", "use read_parquet"
	case zip && (f.extension() == ".xlsx" || xlsxEntry.Match(first)):
		return "an Excel workbook (xlsx)", saveAsCSV
	case zip && bytes.Contains(first, []byte("opendocument.spreadsheet")):
		return "an OpenDocument spreadsheet (ods)", saveAsCSV
	case zip:
		return "a zip archive", unpack
	case begins("\xd0\xcf\x11\xe0"):
		return "an Excel workbook (xls)", saveAsCSV
	case begins("BZh") && bzip2Start.Match(first):
		return "compressed with bzip2", unpack
	case begins("\xfd7zXZ\x00"):
		return "compressed with xz", unpack
	case begins("ARROW1\x00\x00"):
		return "an Arrow (Feather) file", "read it with pyarrow"
	case begins("\x89HDF\r\n") || begins("CDF\x01") || begins("CDF\x02") || begins("CDF\x05"):
		return "a NetCDF or HDF5 file", "open it with NcFile"
	case begins(gzipMagic) && f.extension() != ".gz":
		return "compressed with gzip", rename
	case begins(zstdMagic) && f.extension() != ".zst":
		return "compressed with zstd", rename
	}
	return "", ""
}

func (f File) checkFormat(first []byte) error {
	format, advice := f.formatOf(first)
	if format == "" {
		return nil
	}
	err := fault.New(fault.Parse, "cannot read %s as text: it is %s; %s", f.Path, format, advice)
	err.Path = f.Path
	return err
}
