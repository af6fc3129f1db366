package server

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"
)

// programFile is the page's Go program, and by far the largest of its files.
const programFile = "built/app.wasm"

// assets are the page's files.
type assets struct {
	files fs.FS
	// build is a hash of them all.
	build string
	built bool
	// packers compress a file when it is first asked for, and then keep it.
	packers map[string]func() []byte
}

func loadAssets(files fs.FS) (*assets, error) {
	a, hash := &assets{files: files, packers: map[string]func() []byte{}}, sha256.New()
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		fmt.Fprintln(hash, name, len(content))
		hash.Write(content)
		a.packers[name] = sync.OnceValue(func() []byte { return gzipped(files, name) })
		return err
	})
	a.build = hex.EncodeToString(hash.Sum(nil)[:8])
	a.built = a.packers[programFile] != nil && a.packers["built/wasm_exec.js"] != nil
	return a, err
}

// packed returns a file compressed with gzip, or nil if there is no such file.
func (a *assets) packed(name string) []byte {
	if pack := a.packers[name]; pack != nil {
		return pack()
	}
	return nil
}

func gzipped(files fs.FS, name string) []byte {
	file, err := files.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := io.Copy(w, file); err != nil || w.Close() != nil {
		return nil
	}
	return packed.Bytes()
}

// assetTypes are those that a browser insists on. Go would ask the system, and any program can change what Windows answers.
var assetTypes = map[string]string{
	".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml", ".wasm": "application/wasm",
}

// serveAsset serves one of the page's files. Under a folder named after the build, a file never changes, so the
// browser may keep it, and the code that it compiled from it, without asking again.
func (s *Server) serveAsset(w http.ResponseWriter, r *http.Request) error {
	name, stamped := strings.CutPrefix(r.PathValue("path"), s.assets.build+"/")
	if s.assets.packers[name] == nil {
		return notFound(name)
	}
	header, kind := w.Header(), assetTypes[path.Ext(name)]
	header.Set("Cache-Control", "private, no-cache")
	if stamped {
		header.Set("Cache-Control", "private, max-age=31536000, immutable")
	}
	header.Set("Vary", "Accept-Encoding")
	if kind != "" {
		header.Set("Content-Type", kind)
		if acceptsGzip(r) && !isNearby(r) && s.assets.packed(name) != nil {
			header.Set("Content-Encoding", "gzip")
			header.Set("ETag", `"`+s.assets.build+`-gzip"`)
			http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(s.assets.packed(name)))
			return nil
		}
	}
	header.Set("ETag", `"`+s.assets.build+`"`)
	http.ServeFileFS(w, r, s.assets.files, name)
	return nil
}

func acceptsGzip(r *http.Request) bool {
	for choice := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if name, weight, _ := strings.Cut(strings.ReplaceAll(choice, " ", ""), ";q="); name == "gzip" {
			q, err := strconv.ParseFloat(weight, 64)
			return err != nil || q > 0
		}
	}
	return false
}

// isNearby reports whether the browser is on this machine, where compression only costs time. A proxy or a tunnel
// connects from this machine too, but shows in the headers, or in a Host other than the address that was reached.
func isNearby(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	asked := &url.URL{Host: r.Host}
	return err == nil && peer.Addr().IsLoopback() && IsLoopback(asked.Hostname()) && asked.Port() == localPort(r) &&
		r.Header.Get("X-Forwarded-For")+r.Header.Get("X-Forwarded-Proto")+r.Header.Get("Forwarded") == ""
}

// IsLoopback reports whether a host is this machine, by a name or an address that no other can use.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// localPort returns the port on which a request came in.
func localPort(r *http.Request) string {
	if address, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok {
		return strconv.Itoa(address.Port)
	}
	return ""
}
