package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pith/backend/internal/store"
	"pith/backend/internal/system"
	"pith/backend/notebook"
	"pith/backend/protocol"
	"pith/internal/limit"
)

// diskState is how the session stands to its file.
type diskState struct {
	// text is what the file held when the session last read or wrote it. Nothing else is ever overwritten.
	text   string
	edited bool
	// problem explains a conflict, or else a failure to save.
	problem  string
	conflict bool
	// warning points to a fence that text leaves open.
	warning string
	// memo goes with text, and noted says that the store has it.
	memo  protocol.Memo
	noted bool
	// saving is the save under way, if there is one.
	saving *saving
}

// saving is a text on its way to the disk. That can take long, so it needs no lock.
type saving struct {
	text string
	memo protocol.Memo
	// overtaken says that the notebook has been edited since. The session's lock guards it.
	overtaken bool
	// err and warning are set when done is closed.
	done    chan struct{}
	err     error
	warning string
}

// noteEdit says that the notebook is ahead of its file, and of the save under way.
func (d *diskState) noteEdit() {
	if d.edited = true; d.saving != nil {
		d.saving.overtaken = true
	}
}

func warningOf(n *notebook.Notebook) string {
	if all := n.Warnings(); len(all) > 0 {
		return fmt.Sprintf("Line %d of the file: %s.", all[0].Line, all[0].Text)
	}
	return ""
}

func (d diskState) status() protocol.SaveStatus {
	switch {
	case d.conflict:
		return protocol.SaveConflict
	case d.problem != "":
		return protocol.SaveFailed
	case d.edited:
		return protocol.SavePending
	}
	return protocol.Saved
}

// load makes text the notebook. A block that is recognisably the same keeps its ID, and so its outputs.
func (s *session) load(text string) error {
	loaded, err := notebook.Parse(text)
	if err != nil {
		return err
	}
	known, ids := s.knownBlocks(loaded), make([]string, len(loaded.Blocks))
	for i, match := range notebook.Match(known, loaded.Blocks) {
		if ids[i] = protocol.NewID(); match >= 0 {
			ids[i] = known[match].ID
		}
	}
	loaded.Rename(ids)
	s.notebook.Load(loaded)
	s.disk = diskState{text: text, memo: s.notebook.Memo(), warning: warningOf(loaded)}
	s.dropDeleted()
	return nil
}

// knownBlocks returns the notebook's blocks, and then the cells that ran, were deleted, and are back in loaded, as
// they are after a change of branch and back.
func (s *session) knownBlocks(loaded *notebook.Notebook) []notebook.Block {
	known := slices.Clone(s.notebook.Blocks)
	for _, id := range s.latestRunsFirst() {
		last := s.cells[id].last
		same := func(b notebook.Block) bool { return b.Kind == notebook.Cell && b.Source == last.Source }
		if last != nil && s.notebook.Index(id) < 0 && slices.ContainsFunc(loaded.Blocks, same) && !slices.ContainsFunc(s.notebook.Blocks, same) {
			known = append(known, notebook.Block{ID: id, Kind: notebook.Cell, Source: last.Source})
		}
	}
	return known
}

// sync saves the notebook if only it has changed, and loads the file if only that has. If both have, it does neither
// until a person chooses.
func (s *session) sync() {
	s.beginSync()
	s.finishSave()
}

// syncAside is sync, but gives the lock up while the disk works, so that edits are echoed meanwhile.
func (s *session) syncAside() {
	s.beginSync()
	if w := s.disk.saving; w != nil {
		s.mu.Unlock()
		<-w.done
		s.mu.Lock()
	}
	s.finishSave()
}

func (s *session) beginSync() {
	s.finishSave()
	mine := s.disk.text
	if s.disk.edited { // This takes time, which must not pass between reading the file and replacing it.
		mine = s.notebook.String()
	}
	text, err := readText(s.file)
	if s.disk.edited && err == nil && text == s.disk.text { // A failure stays in view until a save succeeds.
		s.beginSave(mine)
		return
	}
	s.disk.problem, s.disk.conflict = "", false
	conflict := func(problem string) { s.disk.problem, s.disk.conflict = problem, true }
	switch {
	case errors.Is(err, fs.ErrNotExist):
		conflict("The file has been deleted or moved.")
	case err != nil:
		s.disk.problem = "The file cannot be read: " + err.Error()
	case text == s.disk.text:
	case isNewer(text):
		conflict("A newer Pith has rewritten the file, and this one will not change it. Download or duplicate the notebook to keep your version.")
	case mine != s.disk.text:
		conflict("Another program changed the file while you were editing.")
	case beingWritten(s.file): // Half a file would lose the outputs of the other half.
	default:
		if err := s.load(text); err != nil {
			conflict("Another program changed the file, and it cannot be opened: " + err.Error() + ".")
		}
	}
	if !s.disk.edited && !s.disk.noted {
		// Without the memo, a page that outlives this server still finds its blocks by their text.
		_ = s.store.SaveMemo(s.file, s.notebook.Memo())
		s.disk.noted = true
	}
}

func isNewer(text string) bool {
	_, err := notebook.Parse(text)
	return errors.Is(err, notebook.ErrNewer)
}

func beingWritten(file string) bool {
	info, err := os.Stat(file)
	return err == nil && time.Since(info.ModTime()).Abs() < 100*time.Millisecond
}

// beginSave starts to write the notebook, whose text this is. Its memo goes first: if the server died between the two,
// the next would not know which edits the file has, and the pages would make them twice.
func (s *session) beginSave(text string) {
	w, seen := &saving{text: text, memo: s.notebook.Memo(), done: make(chan struct{})}, s.disk.text
	earlier := s.disk.memo
	s.disk.saving = w
	go func() {
		defer close(w.done)
		if w.err = s.store.AdmitEdit(s.file, len(text)); w.err != nil {
			return
		}
		memo := w.memo
		if text != seen {
			memo = memo.Before(seen, earlier)
		}
		memoErr := s.store.SaveMemo(s.file, memo)
		if now, err := readText(s.file); err == nil && now != seen { // Measuring a large folder takes a while.
			w.err = errors.New("another program is changing the file")
		} else if w.err = replaceFile(s.file, text); w.err == nil && memoErr != nil {
			_ = s.store.SaveMemo(s.file, w.memo) // As in beginSync.
		}
		if w.err != nil {
			return
		}
		if saved, err := notebook.Parse(text); err == nil {
			w.warning = warningOf(saved)
		}
	}()
}

// finishSave waits for the save under way, if there is one. Only now do its edits count as saved.
func (s *session) finishSave() {
	w := s.disk.saving
	if w == nil {
		return
	}
	<-w.done
	if s.disk.saving = nil; w.err != nil {
		s.disk.problem, s.disk.conflict = "Your changes are not saved: "+w.err.Error(), false
		return
	}
	s.disk = diskState{text: w.text, memo: w.memo, warning: w.warning, edited: w.overtaken, noted: true}
}

// replaceFile writes a file atomically. A rename could replace a read-only file, so it asks first.
func replaceFile(file, text string) error {
	if _, err := notebook.Parse(text); errors.Is(err, limit.ErrPassed) { // It would not open again.
		return err
	}
	if f, err := os.OpenFile(file, os.O_WRONLY, 0); err == nil {
		f.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return store.Replace(file, []byte(text))
}

// settle ends a conflict in favour of the session or of the file.
func (s *session) settle(keepMine bool) {
	if s.finishSave(); !s.disk.conflict {
		return
	}
	if keepMine {
		text, _ := readText(s.file)
		if isNewer(text) { // Nobody here can see what would be lost.
			return
		}
		// What the person chose to overwrite counts as seen, so that a failed save is tried again.
		s.disk.text, s.disk.edited = text, true
		s.beginSave(s.notebook.String())
		s.finishSave()
	} else if text, err := readText(s.file); err == nil {
		_ = s.load(text) // If it cannot be opened, the conflict stands.
	}
}

// saveOrRescue is the last save. Edits that cannot go into the file go beside it, or else to the temporary folder.
func (s *session) saveOrRescue() error {
	if s.disk.edited || !s.disk.noted {
		s.sync()
	}
	if !s.disk.edited {
		return nil
	}
	name := strings.TrimSuffix(filepath.Base(s.file), notebook.Extension) + time.Now().Format(".unsaved-20060102-150405-*") + notebook.Extension
	var err error
	for _, folder := range []string{filepath.Dir(s.file), os.TempDir()} {
		var f *os.File
		if f, err = os.CreateTemp(folder, name); err != nil {
			continue
		}
		_, err = f.WriteString(s.notebook.String())
		if err = errors.Join(err, f.Sync(), f.Close(), system.SyncFolder(folder)); err == nil {
			return fmt.Errorf("%s: %s Your version is in %s", s.file, strings.TrimSuffix(s.disk.problem, ".")+".", f.Name())
		}
		_ = os.Remove(f.Name()) // Half of it would pass for the whole.
	}
	return fmt.Errorf("%s: the last edits could not be saved anywhere: %w", s.file, err)
}
