package cells

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"pith/backend/internal/data"
	"pith/backend/internal/data/picture"
	"pith/backend/internal/model"
	"pith/backend/protocol"
	"pith/internal/gallery"
)

// The pictures of one output share thumbnailBytes of pixels, so the more there are, the smaller each is kept.
const (
	thumbnailBytes                      = 4 << 20
	smallestThumbnail, largestThumbnail = 64, 224
	mostThumbnails                      = 1200
)

// thumbnailSide returns the longest side that each of some pictures may have.
func thumbnailSide(pictures int) int {
	return min(max(int(math.Sqrt(thumbnailBytes/3/float64(max(pictures, 1)))), smallestThumbnail), largestThumbnail)
}

// thumbnailRoom returns how many images of a shape one output can hold.
func thumbnailRoom(shape model.Shape) int {
	return min(thumbnailBytes/(3*min(shape.H, smallestThumbnail)*min(shape.W, smallestThumbnail)), mostThumbnails)
}

// thumbnail returns an image as a PNG file.
func thumbnail(images *data.Images, image, side int) (string, error) {
	p := picture.Picture{Shape: images.Shape, Pixels: make([]uint8, images.Shape.Len())}
	if err := images.Read(p.Pixels, []int32{int32(image)}); err != nil {
		return "", err
	}
	png, err := p.Thumbnail(side)
	return string(png), err
}

// thumbnails returns the images of one output as PNG files, and the names of their own files.
func thumbnails(images *data.Images, chosen []int) (pngs, files []string, err error) {
	for _, image := range chosen {
		png, err := thumbnail(images, image, thumbnailSide(len(chosen)))
		if err != nil {
			return nil, nil, err
		}
		pngs, files = append(pngs, png), append(files, images.Name(image))
	}
	return pngs, files, nil
}

// channelRemark returns what a caption must add about images of a shape.
func channelRemark(shape model.Shape) string {
	if shape.C == 1 || shape.C == 3 {
		return ""
	}
	return fmt.Sprintf(". Only the first of the %d channels is drawn", shape.C)
}

// newPictureTable returns a table whose rows are a PNG file, a label, a detail, a group and the name of a file.
func newPictureTable() tableBuilder {
	return newTableBuilder(
		protocol.Column{Name: protocol.PictureColumn, Format: protocol.FormatPNG},
		textColumn(protocol.LabelColumn), textColumn(protocol.DetailColumn), textColumn(protocol.GroupColumn), textColumn(gallery.FileColumn),
	)
}

func (c *cell) showPictureTable(caption string, table tableBuilder) {
	c.output(protocol.Output{Kind: protocol.KindPictures, Text: caption, Table: table.Table})
}

// showGuesses shows the one image that a model was fed, in the order of colours that bgr says, beside its best guesses.
func (c *cell) showGuesses(caption, file string, fed *data.Images, bgr bool, classes []string, confidences []float64) error {
	p := picture.Picture{Shape: fed.Shape, Pixels: fed.Pixels}
	if bgr {
		p = p.Swapped()
	}
	png, err := p.Thumbnail(largestThumbnail)
	if err != nil {
		return err
	}
	table := newPictureTable()
	row := []any{string(png), "", fmt.Sprintf("%d × %d", p.Shape.W, p.Shape.H), "", file}
	ranked := make([]int, len(classes))
	for i := range ranked {
		ranked[i] = i
	}
	slices.SortStableFunc(ranked, func(a, b int) int { return cmp.Compare(confidences[b], confidences[a]) })
	for rank, output := range ranked[:min(len(ranked), gallery.Guesses)] {
		class, confidence := gallery.GuessColumns(rank)
		table.Columns = append(table.Columns, textColumn(class), percentColumn(confidence))
		row = append(row, classes[output], confidences[output])
	}
	table.add(row...)
	c.showPictureTable(caption, table)
	return nil
}
