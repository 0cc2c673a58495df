package source

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"rankwise/core/fault"
)

// Encoding is a value of file_encoding.
type Encoding struct {
	codec       encoding.Encoding // nil for UTF-8
	mark        string            // its byte order mark, if it is UTF-16
	replacement string            // its U+FFFD, if it has one
	followsMark bool              // a UTF-16 mark overrides it
}

const utf8Mark = "\xEF\xBB\xBF"

var (
	utf16LE = Encoding{codec: unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), mark: "\xFF\xFE", replacement: "\xFD\xFF"}
	utf16BE = Encoding{codec: unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), mark: "\xFE\xFF", replacement: "\xFF\xFD"}
)

// ParseEncoding looks up a name. Letter case, hyphens and underscores do not matter.
func ParseEncoding(name string) (Encoding, error) {
	switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToUpper(name)) {
	case "":
		return Encoding{followsMark: true}, nil
	case "UTF8", "UTF8BOM", "UTF8SIG":
		return Encoding{}, nil
	case "LATIN1", "ISO88591":
		return Encoding{codec: charmap.ISO8859_1}, nil
	case "CP1252", "WINDOWS1252":
		return Encoding{codec: charmap.Windows1252}, nil
	case "UTF16LE":
		return utf16LE, nil
	case "UTF16BE":
		return utf16BE, nil
	case "UTF16":
		either := utf16LE
		either.followsMark = true
		return either, nil
	}
	return Encoding{}, fault.New(fault.Value, "file_encoding must be UTF-8, UTF-8-BOM, latin1, ISO-8859-1, CP1252, UTF-16, UTF-16LE or UTF-16BE, not %q", name)
}

// forFile returns the encoding of a file with these first bytes, and the length of its byte order mark.
func (e Encoding) forFile(path string, first []byte) (Encoding, int, error) {
	for _, marked := range []Encoding{utf16LE, utf16BE} {
		if !bytes.HasPrefix(first, []byte(marked.mark)) {
			continue
		}
		if e.followsMark || e.mark == marked.mark {
			return marked, len(marked.mark), nil
		}
		if e.codec == nil || e.mark != "" {
			err := fault.New(fault.Parse, `%s, line 1: the byte order mark does not fit file_encoding; pass file_encoding="UTF-16"`, path)
			err.Path, err.Line = path, 1
			return e, 0, err
		}
	}
	if e.mark == "" && bytes.HasPrefix(first, []byte(utf8Mark)) {
		return e, len(utf8Mark), nil
	}
	return e, 0, nil
}

// characterAt moves an offset in a file to the start of a character, so that both sides of a cut decode.
func (e Encoding) characterAt(raw *rawFile, offset int64) (int64, error) {
	if e.mark == "" || offset >= raw.Size {
		return offset, nil
	}
	if offset &^= 1; offset+2 > raw.Size {
		return offset, nil
	}
	var unit [2]byte
	_, err := io.ReadFull(raw.section(offset, offset+2), unit[:])
	if high := unit[strings.IndexByte(e.mark, 0xFE)]; 0xDC <= high && high <= 0xDF {
		offset += 2 // the second half of a surrogate pair
	}
	return offset, err
}

func (e Encoding) decode(raw io.Reader) io.Reader {
	if e.codec == nil {
		return raw
	}
	return transform.NewReader(raw, strict{e.codec.NewDecoder(), e})
}

// strict turns what a decoder replaced by U+FFFD into bytes that are not UTF-8, which are then an
// error in a kept field and harmless elsewhere.
type strict struct {
	transform.Transformer
	encoding Encoding
}

func (s strict) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = s.Transformer.Transform(dst, src, atEOF)
	if !bytes.Contains(dst[:written], []byte("\uFFFD")) {
		return written, read, err
	}
	for text, original := dst[:written], s.encoding.replacement; len(text) > 0; {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && (original == "" || !bytes.HasPrefix(src, []byte(original))) {
			text[0] = 0xFF
		}
		text, src = text[size:], src[min(len(src), len(original)*utf16.RuneLen(r)):]
	}
	return written, read, err
}
