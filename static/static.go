// Package static holds the files that the page loads, so that pith is one program that needs no network.
//
// editor.min.js is made from editor/, as editor/README.md says. make fills built/.
package static

import "embed"

// FS holds the files that are served under /static/.
//
//go:embed built css icons *.js editor.LICENSES.txt
var FS embed.FS
