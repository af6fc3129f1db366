package unzip

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"

	"pith/backend/internal/system"
	"pith/internal/limit"
)

// codePage is an encoding in which Windows writes names. A zip file does not say which. The zero value is UTF-8.
type codePage struct {
	name      string
	encoding  encoding.Encoding
	languages string
}

// codePages ends with the one that the format prescribes.
var codePages = []codePage{
	{"Big5", traditionalchinese.Big5, "zh-tw zh-hk zh-mo zh-hant"},
	{"GBK", simplifiedchinese.GBK, "zh"},
	{"Shift JIS", japanese.ShiftJIS, "ja"},
	{"EUC-KR", korean.EUCKR, "ko"},
	{"code page 866", charmap.CodePage866, "ru uk be bg"},
	{"code page 852", charmap.CodePage852, "pl cs sk hu ro hr sl"},
	{"code page 850", charmap.CodePage850, "en-gb de fr es pt it nl da sv nb no fi is ca"},
	{"code page 437", charmap.CodePage437, ""},
}

// codePageOf decides for the whole archive, since a short name in a code page may be valid UTF-8 by chance. The
// archive's own mark is no help: macOS writes UTF-8 without it.
func codePageOf(z *zip.Reader, language string) codePage {
	if !slices.ContainsFunc(z.File, func(f *zip.File) bool { return !utf8.ValidString(f.Name) && unicodePath(f) == "" }) {
		return codePage{}
	}
	spoken := func(tag string) bool { return strings.HasPrefix(strings.ToLower(language)+"-", tag+"-") }
	for _, page := range codePages {
		if slices.ContainsFunc(strings.Fields(page.languages), spoken) {
			return page
		}
	}
	return codePages[len(codePages)-1]
}

func (p codePage) decode(entry *zip.File) string {
	if name := unicodePath(entry); name != "" {
		return name
	}
	if p.encoding != nil && entry.NonUTF8 {
		name, _ := p.encoding.NewDecoder().String(entry.Name) // What it cannot decode, it replaces.
		return name
	}
	return entry.Name
}

// unicodePath returns the name in UTF-8 that WinRAR, 7-Zip and Info-ZIP add to one in a code page, if there is one.
func unicodePath(entry *zip.File) string {
	const id, version = 0x7075, 1
	le := binary.LittleEndian
	for extra := entry.Extra; len(extra) >= 4; {
		end := min(4+int(le.Uint16(extra[2:])), len(extra))
		if field := extra[4:end]; le.Uint16(extra) == id && len(field) > 5 && field[0] == version &&
			le.Uint32(field[1:]) == crc32.ChecksumIEEE([]byte(entry.Name)) && utf8.Valid(field[5:]) {
			return string(field[5:])
		}
		extra = extra[end:]
	}
	return ""
}

// leavesFolder matches a path that starts at a root or a drive, or goes up.
var leavesFolder = regexp.MustCompile(`^/|^[A-Za-z]:|(^|/)\.\.(/|$)`)

// localName tidies an entry's name. A backslash separates folders, as PowerShell's archives have it.
func localName(written string) (name string, isFolder bool, err error) {
	name = strings.ReplaceAll(written, `\`, "/")
	isFolder = strings.HasSuffix(name, "/")
	if leavesFolder.MatchString(name) {
		return "", isFolder, fmt.Errorf("its entry %q leads out of the archive's folder; zip the folder itself, with relative paths", written)
	}
	if name = path.Clean(name); name == "." || strings.ContainsRune(name, 0) {
		return "", isFolder, fmt.Errorf("its entry %q has no name that a file can have", written)
	}
	if err := limit.Path(name); err != nil {
		return "", isFolder, err
	}
	return name, isFolder, system.CheckNames(name)
}
