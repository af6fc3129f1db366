// Package notebooks holds the notebooks that are built into the program.
package notebooks

import "embed"

// FS holds each notebook under its path, such as recipes/paddleslim.pith.md.
//
//go:embed *.pith.md recipes/*.pith.md
var FS embed.FS
