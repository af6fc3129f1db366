package app

import (
	"math"
	"slices"
	"strconv"

	"pith/backend/protocol"
)

// sliderStops returns the values at which a parameter's slider stops, in rising order, or none if it has no slider.
// They are its bounds, its default, and round numbers between. A range such as a learning rate's, which spans three
// powers of ten or more, gives each of those the same room.
func sliderStops(p protocol.Param) []float64 {
	if p.Min == nil || p.Max == nil || len(p.Choices) > 0 || p.Type != "int" && p.Type != "float" {
		return nil
	}
	low, high, whole := *p.Min, *p.Max, p.Type == "int"
	if whole {
		low, high = math.Ceil(low), math.Floor(high)
	}
	if !(low < high) || max(-low, high) > 1e15 || high-low < 1e-15 {
		return nil
	}
	stops := []float64{low, high}
	// The decimal is parsed, and not multiplied out, so that 3 tenths are 0.3.
	add := func(digits int64, power int) {
		x, _ := strconv.ParseFloat(strconv.FormatInt(digits, 10)+"e"+strconv.Itoa(power), 64)
		if x > low && x < high {
			stops = append(stops, x)
		}
	}
	if low >= 1e-30 && high/low > 999.9 {
		for power := int(math.Floor(math.Log10(low))); power <= int(math.Log10(high)); power++ {
			for digit := range int64(9) {
				add(digit+1, power)
			}
		}
	} else {
		const most = 200
		power := int(math.Ceil(math.Log10((high - low) / most)))
		if whole {
			power = max(power, 0)
		}
		for i := range int64(most + 2) {
			add(int64(low/math.Pow10(power))+i, power)
		}
	}
	if x, err := strconv.ParseFloat(p.Default, 64); err == nil && x > low && x < high {
		stops = append(stops, x)
	}
	slices.Sort(stops)
	return slices.Compact(stops)
}

// nearestStop returns the index of the stop that is nearest to a value.
func nearestStop(stops []float64, value string) (nearest int) {
	x, _ := strconv.ParseFloat(value, 64)
	for i, stop := range stops {
		if math.Abs(stop-x) < math.Abs(stops[nearest]-x) {
			nearest = i
		}
	}
	return nearest
}

func decimal(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// sameValue reports whether two texts are one value of a parameter, as 0.10 and 1e-1 are.
func sameValue(p protocol.Param, a, b string) bool {
	switch p.Type {
	case "float":
		x, errX := strconv.ParseFloat(a, 64)
		y, errY := strconv.ParseFloat(b, 64)
		return errX == nil && errY == nil && x == y
	case "bool":
		x, _ := strconv.ParseBool(a)
		y, _ := strconv.ParseBool(b)
		return x == y
	}
	return a == b
}
