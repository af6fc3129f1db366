// Package notebooks holds the notebooks that are built into the program.
//
// The labs hold solutions, so they are not built in. The handouts, which are made from them, are.
package notebooks

import "embed"

//go:generate go test ../backend/cmd/pith -run HandoutsAreCurrent -write-handouts

// FS holds each notebook under its path, such as recipes/paddleslim.pith.md.
//
//go:embed *.pith.md recipes/*.pith.md handouts/*.pith.md
var FS embed.FS
