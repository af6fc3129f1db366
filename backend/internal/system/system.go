// Package system does the few things that Windows does differently from Linux and macOS.
//
// Each function is written twice, in a file that ends in _unix.go and in one that ends in _windows.go. The first says
// what it is for, and the second only what is peculiar to Windows. The largest difference is that a file which some
// process has open cannot be removed or replaced there.
package system

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// CacheFolder returns the user's folder for caches. XDG_CACHE_HOME moves it on every system.
func CacheFolder() (string, error) {
	if folder := os.Getenv("XDG_CACHE_HOME"); filepath.IsAbs(folder) {
		return folder, nil
	}
	return os.UserCacheDir()
}

// fromTicks converts the reading of a counter. Multiplying first would overflow a quarter of an hour after booting.
func fromTicks(ticks, perSecond int64) time.Duration {
	return time.Duration(ticks/perSecond)*time.Second + time.Duration(ticks%perSecond)*time.Second/time.Duration(perSecond)
}

// windowsDevice matches the names that open a device in whatever folder they stand, with any extension.
var windowsDevice = regexp.MustCompile(`(?i)^(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\.|$)`)

// IsWindowsDevice reports, on any system, whether Windows would open a device for a file's name.
func IsWindowsDevice(name string) bool { return windowsDevice.MatchString(name) }

// checkWindowsNames is CheckNames for a path without its drive. It is here so that every system can test it.
func checkWindowsNames(path string) error {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		switch {
		case name == "." || name == "..":
		case strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || strings.ContainsRune(`<>:"|?*`, r) }):
			// What follows a colon would name a hidden stream inside another file.
			return fmt.Errorf(`on Windows a name such as %q cannot hold < > : " | ? * or a control character`, name)
		case strings.TrimRight(name, ". ") != name:
			return fmt.Errorf("on Windows a name such as %q cannot end in a dot or a space", name)
		case windowsDevice.MatchString(name):
			return fmt.Errorf("on Windows %q is the name of a device", name)
		}
	}
	return nil
}
