// Package notebooks holds the notebooks that are built into the program.
package notebooks

import "embed"

// FS holds each notebook under its file name.
//
//go:embed *.pith.md
var FS embed.FS
