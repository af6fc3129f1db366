package gallery

import "math"

// Step returns the item to which a key leads from another, and whether it is one of the keys that move: the arrows,
// Home and End. The items stand in rows, in reading order, and place gives the middle of an item's top edge. If wrap
// is set, left and right go on from the end of a row.
func Step(key string, from, items int, wrap bool, place func(item int) (x, y float64)) (to int, moves bool) {
	switch key {
	case "Home":
		return 0, true
	case "End":
		return items - 1, true
	case "ArrowLeft":
		return beside(from, min(max(from-1, 0), items-1), wrap, place), true
	case "ArrowRight":
		return beside(from, min(from+1, items-1), wrap, place), true
	case "ArrowUp":
		return inNextRow(from, -1, items, place), true
	case "ArrowDown":
		return inNextRow(from, 1, items, place), true
	}
	return from, false
}

// level reports whether two items are in one row. Layout leaves fractions of a pixel.
func level(y, other float64) bool { return math.Abs(y-other) < 2 }

func beside(from, to int, wrap bool, place func(int) (x, y float64)) int {
	_, y := place(from)
	if _, other := place(to); wrap || level(y, other) {
		return to
	}
	return from
}

// inNextRow returns the nearest item of the next row up or down. It measures no item beyond that row.
func inNextRow(from, direction, items int, place func(int) (x, y float64)) int {
	x, y := place(from)
	best, row, distance := from, 0.0, math.Inf(1)
	for i := from + direction; i >= 0 && i < items; i += direction {
		across, down := place(i)
		switch {
		case best == from && (level(y, down) || (down-y)*float64(direction) < 0):
		case best != from && !level(row, down):
			return best
		case math.Abs(across-x) < distance:
			best, row, distance = i, down, math.Abs(across-x)
		}
	}
	return best
}
