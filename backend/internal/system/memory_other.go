//go:build !linux && !darwin && !windows

package system

// Resident is unknown on the other systems.
func Resident(int) int64 { return 0 }

// Memory is unknown on the other systems.
func Memory() int64 { return 0 }
