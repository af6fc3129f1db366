// Package readable lays values out for a person to read: sizes, tensors, and the rows of tables in any order. It knows
// nothing of browsers, so the page and the HTML export show the same.
package readable

import "fmt"

// Size writes a number of bytes in decimal units.
func Size(bytes int64) string {
	if bytes < 1000 {
		return fmt.Sprintf("%d B", bytes)
	}
	value, units := float64(bytes)/1000, "kMGT"
	for ; value >= 999.95 && len(units) > 1; units = units[1:] {
		value /= 1000
	}
	return fmt.Sprintf("%.1f %cB", value, units[0])
}
