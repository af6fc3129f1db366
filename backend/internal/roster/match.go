package roster

import (
	"slices"
	"strconv"
)

// samePerson lists the signs that two rows are one student, the surest first.
var samePerson = []func(a, b Student) bool{
	func(a, b Student) bool { return agree(a.Email, b.Email) },
	func(a, b Student) bool { return a.Name == b.Name && agree(a.ID, b.ID) },
	func(a, b Student) bool { return agree(a.ID, b.ID) && !isRowNumber(a.ID) && !differ(a.Email, b.Email) },
	func(a, b Student) bool {
		return a.Name == b.Name && !differ(a.Email, b.Email) && (!differ(a.ID, b.ID) || isRowNumber(a.ID))
	},
}

// isRowNumber reports whether an ID may only count the rows, and so pass to another student when one is removed.
func isRowNumber(id string) bool {
	n, err := strconv.Atoi(id)
	return err == nil && n < 1000
}

// Match returns for each student of an edited roster the index of the same person among those known, or -1. A wrong
// match would hand one student's work to another, so where a sign fits two people it counts for neither.
func Match(known, edited []Student) []int {
	fold := func(students []Student) (folded []Student) {
		for _, s := range students {
			folded = append(folded, s.folded())
		}
		return folded
	}
	known, edited = fold(known), fold(edited)
	matches, taken := slices.Repeat([]int{-1}, len(edited)), make([]bool, len(known))
	for _, same := range samePerson {
		fits, wanted := make([][]int, len(edited)), make([]int, len(known))
		for i := range edited {
			for j := range known {
				if matches[i] < 0 && !taken[j] && same(known[j], edited[i]) {
					fits[i] = append(fits[i], j)
					wanted[j]++
				}
			}
		}
		for i, fit := range fits {
			if len(fit) == 1 && wanted[fit[0]] == 1 {
				matches[i], taken[fit[0]] = fit[0], true
			}
		}
	}
	return matches
}
