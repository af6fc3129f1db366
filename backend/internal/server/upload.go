package server

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"pith/backend/internal/store"
	"pith/backend/internal/system"
	"pith/backend/internal/unzip"
	"pith/backend/notebook"
	"pith/internal/limit"
	"pith/internal/readable"
)

// uploadLimits bound an upload, and what a zip file unpacks to. Tests lower them.
type uploadLimits struct {
	bytes    int64
	unpacked unzip.Limits
}

var usualLimits = uploadLimits{bytes: limit.UploadBytes, unpacked: unzip.Usual}

// draftPrefix starts the name of the hidden folder that holds an upload until it is whole and checked.
const draftPrefix = ".pith-upload-"

// uploadKind is a kind of file that can be uploaded.
type uploadKind struct {
	// ending is how its name ends, in either case, and saved is how it ends in the workspace.
	ending, saved string
	// most, if set, is a size beyond which Pith could not read it.
	most int64
	// accept checks the draft, and may replace it.
	accept func(*upload) error
}

var uploadKinds = []uploadKind{
	{notebook.Extension, notebook.Extension, maxNotebookBytes, acceptNotebook},
	{".md", notebook.Extension, maxNotebookBytes, acceptNotebook}, // A browser saves a second copy as "a.pith (1).md".
	{".onnx", ".onnx", maxONNXBytes, acceptONNX},
	{".onnx.gz", ".onnx.gz", maxONNXBytes, acceptONNX},
	{".safetensors", ".safetensors", 0, acceptSafetensors},
	{".zip", "", 0, acceptZip},
}

// uploadAdvice is for the files that people try, and that Pith cannot take.
var uploadAdvice = []struct{ endings, advice string }{
	{".ipynb", "Pith's notebooks are Markdown files with Starlark cells, and it cannot run Jupyter's."},
	{".pt .pth .ckpt .pkl", "Export the model to ONNX, or save its state dict with safetensors.torch.save_file."},
	{".h5 .keras .pb .tflite .pdmodel", "Convert the model to ONNX first."},
	{".jpg .jpeg .png .gif .bmp .webp", "Put the pictures in a folder for each class, and zip the folder that holds those."},
	{".tar .gz .tgz .7z .rar", "Pack the folder as a .zip file."},
}

// uploadKindOf returns the kind of a file and its name without the ending, or else what to do about it.
func uploadKindOf(name string) (kind *uploadKind, stem, advice string) {
	endsIn := func(ending string) bool { return strings.EqualFold(name[max(len(name)-len(ending), 0):], ending) }
	for i, kind := range uploadKinds {
		if endsIn(kind.ending) {
			return &uploadKinds[i], name[:len(name)-len(kind.ending)], ""
		}
	}
	advice = "Pith takes a notebook (.pith.md), a model (.onnx, .onnx.gz, .safetensors) or a zipped folder of images (.zip)."
	for _, other := range uploadAdvice {
		for ending := range strings.FieldsSeq(other.endings) {
			if endsIn(ending) {
				return nil, "", advice + " " + other.advice
			}
		}
	}
	return nil, "", advice
}

// upload is a file on its way in.
type upload struct {
	request *http.Request
	limits  uploadLimits
	kind    *uploadKind
	// name is the file's own, stem is that without its ending, and folder is where it goes.
	name, stem, folder string
	// draft is the file, or the folder that it was unpacked to.
	draft string
	notes []string
	// admit refuses so many more bytes if they would pass the disk limit.
	admit func(bytes int64) error
}

func (u *upload) refusal(status int, format string, args ...any) error {
	return problem{status, "Cannot upload " + u.name, fmt.Sprintf(format, args...)}
}

// sentence gives an error a capital, unless it starts with a file's name, and a full stop, unless it ends in a command.
func sentence(err error) string {
	text := err.Error()
	if first, _, _ := strings.Cut(text, " "); slices.Contains([]string{"it", "its", "the", "two", "a", "this", "line"}, first) {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if !errors.Is(err, errBundle) {
		text += "."
	}
	return text
}

func (u *upload) most() int64 {
	if u.kind.most > 0 {
		return min(u.kind.most, u.limits.bytes)
	}
	return u.limits.bytes
}

func (u *upload) tooLarge() error {
	return u.refusal(http.StatusRequestEntityTooLarge, "It is larger than %s, the limit for %s files.", readable.Size(u.most()), u.kind.ending)
}

// planUpload judges an upload by its name and its size, which is negative if it is not known.
func (s *Server) planUpload(r *http.Request, size int64) (*upload, error) {
	u := &upload{request: r, limits: s.uploadLimits(), name: r.URL.Query().Get("name"), folder: realRoot(s.notebooks)}
	var advice string
	if u.kind, u.stem, advice = uploadKindOf(u.name); u.kind == nil {
		return nil, u.refusal(http.StatusUnsupportedMediaType, "%s", advice)
	}
	if u.kind.saved == notebook.Extension {
		u.stem = strings.Replace(u.stem, ".pith (", " (", 1)
	} else if _, err := s.files.Writable(u.folder); err != nil { // Cells could not read it there.
		u.folder = realRoot(s.files)
	}
	if err := checkStem(u.stem); err != nil {
		return nil, err
	}
	switch free, known := system.FreeBytes(u.folder); {
	case size > u.most():
		return nil, u.tooLarge()
	case known && float64(size) > free:
		return nil, u.refusal(http.StatusInsufficientStorage, "It has %s, and the disk has only %s free.", readable.Size(size), readable.Size(int64(free)))
	}
	u.admit = func(bytes int64) error { return s.admit("Cannot upload "+u.name, bytes) }
	return u, u.admit(store.Footprint(size))
}

// previewUpload lets a page ask before it sends a file. A browser hears no answer until it has sent the whole.
func (s *Server) previewUpload(w http.ResponseWriter, r *http.Request) error {
	size, _ := strconv.ParseInt(r.URL.Query().Get("size"), 10, 64)
	if _, err := s.planUpload(r, size); err != nil {
		return err
	}
	sendJSON(w, http.StatusOK, outcome{Text: "It can be sent."})
	return nil
}

// receiveUpload takes the request's body as the file that the query names.
func (s *Server) receiveUpload(w http.ResponseWriter, r *http.Request) error {
	u, err := s.planUpload(r, r.ContentLength)
	if err != nil {
		return err
	}
	if !s.beginUpload() {
		return errStopping
	}
	defer s.uploading.Done()
	sweepDrafts(u.folder)
	drafts, err := os.MkdirTemp(u.folder, draftPrefix)
	if err != nil {
		return explainWrite(u.folder, u.name, err)
	}
	defer os.RemoveAll(drafts)
	u.draft = filepath.Join(drafts, "file")
	if err := u.receive(&metered{Reader: http.MaxBytesReader(w, r.Body, u.most()), admit: u.admit}); err != nil {
		return err
	}
	done, err := s.await(r.Context(), unpacking) // Or each of several would be given the same room.
	if err != nil {
		return err
	}
	defer done()
	if err := u.admit(0); err != nil { // Others may have come in beside it.
		return err
	}
	if err := u.kind.accept(u); errors.As(err, &problem{}) || system.DiskFull(err) {
		return explainWrite(u.folder, u.name, err)
	} else if err != nil {
		return u.refusal(http.StatusUnprocessableEntity, "%s", sentence(err))
	}
	file, err := s.publish(u)
	if err != nil {
		return err
	}

	_ = system.SyncFolder(u.folder) // Whoever sent the file still has it.
	saved := filepath.Base(file)
	o := outcome{Text: "Saved as " + saved + ".", Notes: u.notes}
	if saved != u.stem+u.kind.saved {
		o.Text = fmt.Sprintf("Saved as %s, because the name %s is taken.", saved, u.stem+u.kind.saved)
	}
	if u.kind.saved == notebook.Extension {
		o.Notebook, o.Link = saved, s.Link(saved)
	} else {
		var notes []string
		o.Cell, notes = s.cellThatLoads(file)
		o.Notes, o.Start = append(o.Notes, notes...), s.link("start", s.files.Name(file))
	}
	sendJSON(w, http.StatusCreated, o)
	return nil
}

func (s *Server) beginUpload() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions != nil {
		s.uploading.Add(1)
	}
	return s.sessions != nil
}

func (u *upload) receive(body io.Reader) error {
	file, err := os.Create(u.draft)
	if err != nil {
		return explainWrite(u.folder, u.name, err)
	}
	size, err := io.Copy(file, body)
	if err == nil {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return u.tooLarge()
	case errors.Is(err, io.ErrUnexpectedEOF):
		return u.refusal(http.StatusBadRequest, "The connection ended before the file did. Nothing was kept.")
	case err == nil && size == 0:
		return u.refusal(http.StatusUnprocessableEntity, "The file is empty.")
	}
	return explainWrite(u.folder, u.name, err)
}

// publish renames the draft to the first name that is free.
func (s *Server) publish(u *upload) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return firstFree(filepath.Join(u.folder, u.stem), u.kind.saved, func(file string) error {
		if u.kind.saved == "" { // A folder is never renamed over anything.
			if _, err := os.Lstat(file); err == nil {
				return fs.ErrExist
			}
			return os.Rename(u.draft, file)
		}
		if err := s.claim(file, ""); err != nil {
			return err
		}
		if err := os.Rename(u.draft, file); err != nil {
			return errors.Join(err, os.Remove(file))
		}
		return nil
	})
}

// sweepDrafts removes what a server that was killed left of its uploads.
func sweepDrafts(folder string) {
	const abandoned = 7 * 24 * time.Hour
	for _, entry := range someEntries(folder, maxEntries) {
		if !strings.HasPrefix(entry.Name(), draftPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandoned {
			_ = os.RemoveAll(filepath.Join(folder, entry.Name())) // The next upload tries again.
		}
	}
}
