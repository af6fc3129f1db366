package picture

import (
	"bytes"
	"encoding/binary"
)

// exifPrefix leads the EXIF data of a JPEG file, and that of some others.
var exifPrefix = []byte("Exif\x00\x00")

// exifFinders returns the EXIF data of each kind of picture that may have some.
var exifFinders = map[string]func(contents []byte) []byte{"jpeg": jpegEXIF, "png": pngEXIF, "webp": webpEXIF}

// orientation returns the EXIF orientation of a picture, or 0 if it states none that can be read.
func orientation(kind string, contents []byte) int {
	if find := exifFinders[kind]; find != nil {
		return tiffOrientation(bytes.TrimPrefix(find(contents), exifPrefix))
	}
	return 0
}

// skip returns what follows the first n bytes, if anything does.
func skip(contents []byte, n int) []byte { return contents[min(n, len(contents)):] }

// jpegEXIF walks the segments after the start marker: 0xff, a kind, and a length that counts itself.
func jpegEXIF(contents []byte) []byte {
	const app1, startOfScan, padding = 0xe1, 0xda, 0xff
	for rest := skip(contents, 2); len(rest) >= 4 && rest[0] == 0xff && rest[1] != startOfScan; {
		switch {
		case rest[1] == app1 && bytes.HasPrefix(rest[4:], exifPrefix):
			return rest[4:]
		case rest[1] == padding:
			rest = rest[1:]
		default:
			rest = skip(rest, 2+int(binary.BigEndian.Uint16(rest[2:])))
		}
	}
	return nil
}

// pngEXIF walks the chunks after the signature: a length, a name, the data and a checksum.
func pngEXIF(contents []byte) []byte {
	for rest := skip(contents, 8); len(rest) >= 8; rest = skip(rest, 12+int(binary.BigEndian.Uint32(rest))) {
		if string(rest[4:8]) == "eXIf" {
			return rest[8:]
		}
	}
	return nil
}

// webpEXIF walks the chunks after the RIFF header: a name, a length, and the data padded to an even size.
func webpEXIF(contents []byte) []byte {
	for rest := skip(contents, 12); len(rest) >= 8; rest = skip(rest, 8+(int(binary.LittleEndian.Uint32(rest[4:]))+1)&^1) {
		if string(rest[:4]) == "EXIF" {
			return rest[8:]
		}
	}
	return nil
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
func (p Picture) upright(orientation int) Picture {
	turn, ok := turns[orientation]
	if !ok {
		return p
	}
	w, h, c := p.Shape.W, p.Shape.H, p.Shape.C
	out := Picture{p.Shape, make([]uint8, len(p.Pixels))}
	if turn.transpose {
		out.Shape.H, out.Shape.W = w, h
	}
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
			copy(out.Pixels[(toY*out.Shape.W+toX)*c:], p.Pixels[(y*w+x)*c:][:c])
		}
	}
	return out
}
