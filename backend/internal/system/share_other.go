//go:build !linux

package system

// Private counts mapped files too, on the other systems.
func Private(pid int) int64 { return Resident(pid) }

// Expendable has nobody to ask on the other systems.
func Expendable() {}
