//go:build !linux

package host

func preferLargePages([]byte) {}
