//go:build !linux

package affinity

// Allowed returns nothing: only Linux tells.
func Allowed(int) []int { return nil }

// Pin does nothing: only Linux pins.
func Pin([]int) error { return nil }
