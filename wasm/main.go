// Command wasm is the page. Compiled for GOOS=js GOARCH=wasm, it mounts package app in a browser.
package main

import (
	goapp "github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/app"
)

func main() {
	// The server sends this program only for a notebook's address, so every route is the workbench.
	goapp.RouteWithRegexp(".*", &app.Workbench{})
	goapp.RunWhenOnBrowser()
}
