package unzip

import (
	"archive/zip"
	"strings"
)

// Names returns the name of each entry as text, with slashes, for a caller that reads entries and unpacks none. The
// names are not judged, so they are no paths to write to.
func Names(z *zip.Reader) (names []string) {
	page := codePageOf(z, "")
	for _, entry := range z.File {
		names = append(names, strings.ReplaceAll(page.decode(entry), `\`, "/"))
	}
	return names
}
