package data

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
)

// remoteFile is a file of a set, as it is published.
type remoteFile struct {
	name   string
	size   int64
	sha256 string
}

// patience is how long a server may stay silent.
var patience = time.Minute

func (l *loader) cacheFolder(s *set) (string, error) {
	if l.Cache != "" {
		return filepath.Join(l.Cache, s.name), nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%s has no cache folder to be downloaded to: %w", s.name, err)
	}
	return filepath.Join(cache, "pith", "data", s.name), nil
}

// download fetches each of the set's files that the folder lacks, or holds with another checksum.
func (l *loader) download(s *set, folder string) error {
	for _, file := range s.files {
		path := filepath.Join(folder, file.name)
		if contents, err := l.readFile(path); err == nil && checksum(contents) == file.sha256 {
			continue
		}
		if err := l.fetch(s.address+file.name, file, path); err != nil {
			if l.ctx.Err() != nil {
				return l.ctx.Err()
			}
			return fmt.Errorf("%s is not on this machine, and %s could not be downloaded: %w; put the set's files in a folder named %[1]s inside a --data folder",
				s.name, s.address+file.name, err)
		}
	}
	return nil
}

// fetch downloads one file. It appears under its name only when it is whole and has the right checksum.
func (l *loader) fetch(address string, file remoteFile, path string) error {
	if l.Offline {
		return errors.New("downloads are turned off")
	}
	ctx, cancel := context.WithCancelCause(l.ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the server sent nothing for %v", patience)) })
	defer silence.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	// Without this, the client unpacks a .gz file that a server labels as gzip-encoded, and its checksum changes.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errors.Unwrap(err) // the wrapper only repeats the address
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	body := readerFunc(func(p []byte) (int, error) {
		silence.Reset(patience)
		return response.Body.Read(p)
	})
	return file.save(l.watch(body, "downloading "+file.name, file.size), path)
}

func (file remoteFile) save(body io.Reader, path string) error {
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(folder), renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }() // a leftover is hidden, and does no harm
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(pending, hash), io.LimitReader(body, file.size+1))
	if err != nil {
		return fmt.Errorf("it broke off after %d of %d bytes: %w", size, file.size, err)
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != file.sha256 {
		return fmt.Errorf("its SHA-256 checksum is %s, not the published %s", sum, file.sha256)
	}
	return pending.CloseAtomicallyReplace()
}
