package data

import (
	"bytes"
	"encoding/binary"
	"image"
)

// jpegOrientation returns the EXIF orientation of a JPEG file, or 0 if it states none that can be read.
func jpegOrientation(contents []byte) int {
	const app1, startOfScan = 0xe1, 0xda
	// After the start marker, each segment is 0xff, its kind, and a length that counts itself.
	for rest := contents[2:]; len(rest) >= 4 && rest[0] == 0xff && rest[1] != startOfScan; {
		if rest[1] == 0xff { // padding
			rest = rest[1:]
			continue
		}
		end := 2 + int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) {
			break
		}
		if tiff, ok := bytes.CutPrefix(rest[4:end], []byte("Exif\x00\x00")); ok && rest[1] == app1 {
			return tiffOrientation(tiff)
		}
		rest = rest[end:]
	}
	return 0
}

// tiffOrientation finds the orientation in the first directory of TIFF data: a count, then entries of 12 bytes.
func tiffOrientation(tiff []byte) int {
	const orientationTag, entrySize = 0x112, 12
	if len(tiff) < 8 {
		return 0
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	start := int(order.Uint32(tiff[4:]))
	if start+2 > len(tiff) {
		return 0
	}
	entries := tiff[start+2:]
	for i := range min(int(order.Uint16(tiff[start:])), len(entries)/entrySize) {
		if entry := entries[i*entrySize:]; order.Uint16(entry) == orientationTag {
			return int(order.Uint16(entry[8:]))
		}
	}
	return 0
}

// turns says, for each orientation that is not upright, which of the stored axes run backwards and whether the two
// then change places.
var turns = map[int]struct{ mirrorX, mirrorY, transpose bool }{
	2: {true, false, false},
	3: {true, true, false},
	4: {false, true, false},
	5: {false, false, true},
	6: {false, true, true},
	7: {true, true, true},
	8: {true, false, true},
}

// upright returns the picture as a viewer shows it.
func upright(stored *image.RGBA, orientation int) *image.RGBA {
	turn, ok := turns[orientation]
	if !ok {
		return stored
	}
	w, h := stored.Rect.Dx(), stored.Rect.Dy()
	frame := stored.Rect
	if turn.transpose {
		frame = image.Rect(0, 0, h, w)
	}
	out := image.NewRGBA(frame)
	for y := range h {
		for x := range w {
			toX, toY := x, y
			if turn.mirrorX {
				toX = w - 1 - x
			}
			if turn.mirrorY {
				toY = h - 1 - y
			}
			if turn.transpose {
				toX, toY = toY, toX
			}
			out.SetRGBA(toX, toY, stored.RGBAAt(x, y))
		}
	}
	return out
}
