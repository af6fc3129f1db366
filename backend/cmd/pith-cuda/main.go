//go:build pith_cuda

// Command pith-cuda runs Pith's jobs on an NVIDIA GPU. pith starts it, and users have no need to.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"pith/backend/internal/ranks"
	"pith/backend/internal/runner"
	"pith/kernels"
	"pith/kernels/cuda"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if slices.Equal(args, []string{"doctor"}) {
		cuda.Doctor(os.Stdout)
		return nil
	}
	if slices.Equal(args, []string{"probe"}) { // Without a GPU, the program would not have come this far.
		return nil
	}
	if len(args) > 0 && args[0] == ranks.Subcommand {
		return serveAsRank(args[1:])
	}
	if len(args) != 2 || args[0] != "serve" {
		return errors.New("pith starts this program by itself; try pith doctor, or pith run --device cuda")
	}
	index, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	return runner.Serve(func() (kernels.Device, error) { return cuda.Open(index) })
}
