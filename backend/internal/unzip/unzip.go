// Package unzip unpacks a zip file that anybody may have made.
//
// Read judges the whole list of entries before a byte is written: every name must stay inside the archive's folder,
// and the number and the size of the files are bounded. Extract then writes plain files, through an os.Root, and
// replaces none. Links and empty folders are left out, and so are the permissions and times that the archive states.
package unzip

import (
	"archive/zip"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"pith/backend/internal/system"
	"pith/backend/protocol"
	"pith/internal/limit"
)

// Limits bound an archive.
type Limits struct {
	Entries int
	// Bytes is the size of the files once they are unpacked.
	Bytes int64
}

// Usual is more than twice what ImageNet needs.
var Usual = Limits{Entries: limit.Entries, Bytes: limit.UnpackedBytes}

// File is a file in an archive.
type File struct {
	// Name is slash-separated, and stays inside the archive's folder.
	Name  string
	entry *zip.File
}

// Bytes returns its size once it is unpacked.
func (f File) Bytes() int64 { return int64(f.entry.UncompressedSize64) }

// Archive is a list of files to unpack. The caller may shorten the list, and the names.
type Archive struct {
	Files []File
	// Links counts the entries that were left out for being neither files nor folders.
	Links int
	// CodePage names the encoding that was assumed for the names, if they were not UTF-8.
	CodePage string
}

// Open reads the list of a zip file's entries, and gives up on one that is far longer than the limits allow.
func Open(file io.ReaderAt, size int64, limits Limits) (*zip.Reader, error) {
	const bytesPerEntry = 250
	metered := &meter{file, 1<<20 + bytesPerEntry*int64(limits.Entries)}
	z, err := zip.NewReader(metered, size)
	switch {
	case metered.left < 0:
		return nil, tooMany(limits)
	case err != nil && !errors.Is(err, zip.ErrInsecurePath): // Read names such an entry.
		return nil, errors.New("it is not a zip file, or its end is missing")
	}
	metered.left = 1 << 62
	return z, nil
}

// meter fails once a number of bytes has been read.
type meter struct {
	file io.ReaderAt
	left int64
}

func (m *meter) ReadAt(buffer []byte, offset int64) (int, error) {
	if m.left -= int64(len(buffer)); m.left < 0 {
		return 0, zip.ErrFormat
	}
	return m.file.ReadAt(buffer, offset)
}

func tooMany(limits Limits) error {
	return fmt.Errorf("it has too many entries: Pith unpacks up to %s", protocol.Count(float64(limits.Entries)))
}

// Read returns the files whose names keep accepts. Names that are not UTF-8 are read as Windows writes them for a
// language, such as "de" or "zh-CN". The caller adds the archive's name to an error.
func Read(z *zip.Reader, limits Limits, language string, keep func(name string) bool) (*Archive, error) {
	if len(z.File) > limits.Entries {
		return nil, tooMany(limits)
	}
	const encrypted = 1
	page, left := codePageOf(z, language), uint64(limits.Bytes)
	a := &Archive{CodePage: page.name}
	for _, entry := range z.File {
		name, isFolder, err := localName(page.decode(entry))
		switch {
		case isFolder || entry.Mode().IsDir():
		case err != nil:
			return nil, err
		case !keep(name):
		case !entry.Mode().IsRegular():
			a.Links++
		case entry.Flags&encrypted != 0:
			return nil, fmt.Errorf("%s is encrypted; zip the files again without a password", name)
		case entry.Method != zip.Store && entry.Method != zip.Deflate:
			return nil, fmt.Errorf("%s is compressed by a method other than Deflate (number %d); zip the files again with Deflate", name, entry.Method)
		case entry.UncompressedSize64 > left: // The reader holds each entry to the size that it states.
			return nil, fmt.Errorf("it unpacks to more than the limit of %g GB", float64(limits.Bytes)/1e9)
		default:
			left -= entry.UncompressedSize64
			a.Files = append(a.Files, File{name, entry})
		}
	}
	return a, nil
}

// Bytes returns the size of the files once they are unpacked.
func (a *Archive) Bytes() (sum int64) {
	for _, f := range a.Files {
		sum += f.Bytes()
	}
	return sum
}

// Extract writes the files into a folder that exists. After an error, the caller removes what is there.
func (a *Archive) Extract(ctx context.Context, folder string) error {
	if free, known := system.FreeBytes(folder); known && float64(a.Bytes()) > free {
		return fmt.Errorf("it unpacks to %.1f GB, and the disk has only %.1f GB free", float64(a.Bytes())/1e9, free/1e9)
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	made := map[string]bool{".": true}
	for _, f := range a.Files {
		if parent := path.Dir(f.Name); !made[parent] {
			made[parent], err = true, root.MkdirAll(filepath.FromSlash(parent), 0o777)
		}
		if err == nil {
			err = f.extract(ctx, root)
		}
		if err != nil {
			return explain(f.Name, err)
		}
	}
	return nil
}

func (f File) extract(ctx context.Context, root *os.Root) error {
	from, err := f.entry.Open()
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := root.OpenFile(filepath.FromSlash(f.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	for err == nil {
		if err = ctx.Err(); err == nil {
			_, err = io.CopyN(to, from, 16<<20)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, to.Close())
}

func explain(name string, err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	if corrupt || errors.Is(err, zip.ErrChecksum) || errors.Is(err, zip.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s is damaged; make or download the zip file again", name)
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("two of its entries have the name %s; rename one", name)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("%s cannot be written: %w", name, err)
}
