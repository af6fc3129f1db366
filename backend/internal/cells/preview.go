package cells

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"pith/backend/internal/data"
	"pith/backend/internal/data/picture"
	"pith/backend/internal/lang"
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
	"pith/backend/protocol"
	"pith/internal/gallery"
)

// A preview has up to mostPreviewed pictures, counting every version, and by default that many plain or augmented images.
const mostPreviewed, plainPreviewed, augmentedPreviewed = 600, 60, 6

func previewFunction() *function {
	return &function{
		name: "preview",
		help: "Shows images of the data, drawn at random from each class in turn. With `augment`, each stands beside the versions of it " +
			"that `train`, given the same `augment` and `seed`, feeds in its first epochs to a fresh model built on this data. It stores nothing.",
		params: []parameter{{"data", dataKind, "Where the images come from."}},
		options: []parameter{
			{"augment=[]", listOf("a list such as [transforms.flip()]", instance[*transform](""), 0), "The augmentations, as for `train`."},
			{"classes=None", optional(listOf("a list of names or labels", either(text(""), whole(0, 1<<30)), 1)), "The classes to draw from. `None` is all of them."},
			{"part=None", optional(oneOf("train", "val", "test")), "The part to draw from. `None` is the training part, if there is one."},
			{"count=None", optional(whole(1, mostPreviewed)), fmt.Sprintf("How many images. `None` is %d, or %d with `augment`.", plainPreviewed, augmentedPreviewed)},
			{"versions=5", whole(1, 20), "How many augmented versions each image has."},
			{"seed=0", seedKind, "Decides which images are drawn, and how they are augmented."},
		},
		run: runPreview,
	}
}

func runPreview(c *cell, a arguments) (any, error) {
	d, transforms, seed := get[*dataValue](a, "data"), getList[*transform](a, "augment"), get[int](a, "seed")
	part, err := d.part(get[string](a, "part"))
	if err != nil {
		return nil, err
	}
	classes, err := d.chosenClasses(part, get[[]any](a, "classes"))
	if err != nil {
		return nil, err
	}
	augment, _, err := c.combine(transforms, d.Shape())
	if err != nil {
		return nil, err
	}
	count, versions := plainPreviewed, 0
	if transforms != nil {
		count, versions = augmentedPreviewed, get[int](a, "versions")
	}
	if !a.isNone("count") {
		count = get[int](a, "count")
	}
	switch channels := d.Shape().C; {
	case count*(1+versions) > mostPreviewed:
		return nil, fmt.Errorf("%d images with %d versions each are more than the %d pictures that can be shown; lower count or versions", count, versions, mostPreviewed)
	case channels != 1 && channels != 3 && augment.Resamples(d.Shape(), d.Shape()):
		return nil, fmt.Errorf("the images have %d channels, but the augmentations other than flip and pad_crop need 1 or 3", channels)
	case c.Replay:
		return nil, nil
	}

	chosen := drawByTurns(classes, count, seed)
	caption := fmt.Sprintf("%d of %s", len(chosen), gallery.Counted(part.images.Count(), part.words+" image"))
	if len(chosen) < len(classes) {
		caption += fmt.Sprintf(", from %d of %s classes", len(chosen), protocol.Count(float64(len(classes))))
	}
	table := newPictureTable()
	if versions == 0 {
		pngs, files, err := thumbnails(part.images, chosen)
		if err != nil {
			return nil, err
		}
		for i, image := range chosen {
			table.add(pngs[i], "", "", d.Classes[part.images.Labels[image]], files[i])
		}
	} else {
		var names []string
		for _, t := range transforms {
			names = append(names, t.name)
		}
		caption += ", each as training is fed it with " + strings.Join(names, ", ")
		if err := d.addVersions(c, table, part.images, chosen, versions, runner.Preview{Shape: d.Shape(), Augment: augment, Seed: int64(seed)}); err != nil {
			return nil, err
		}
	}
	c.showPictureTable(caption+channelRemark(d.Shape()), table)
	return nil, nil
}

// part returns the part of that name, or without a name the first that the data has.
func (d *dataValue) part(name string) (dataPart, error) {
	var names []string
	for _, part := range d.parts() {
		if name == "" || part.name == name {
			return part, nil
		}
		names = append(names, `"`+part.name+`"`)
	}
	return dataPart{}, fmt.Errorf("the data has no %s part; part must be %s", name, series(names))
}

// chosenClasses returns the places of the images of the wanted classes, which are names or labels, or of all that have any.
func (d *dataValue) chosenClasses(part dataPart, wanted []any) ([][]int, error) {
	members := d.members(part.images)
	if wanted == nil {
		return slices.DeleteFunc(members, func(images []int) bool { return images == nil }), nil
	}
	var chosen [][]int
	seen := map[int]bool{}
	for _, class := range wanted {
		label, isLabel := class.(int)
		if name, ok := class.(string); ok {
			label = slices.Index(d.Classes, name)
		}
		switch {
		case isLabel && label >= len(members):
			return nil, fmt.Errorf("classes has the label %d, but the data's labels end at %d", label, len(members)-1)
		case label < 0:
			return nil, fmt.Errorf("classes names %q, which is not among the data's classes%s", class, lang.Suggest(class.(string), d.Classes))
		case members[label] == nil:
			return nil, fmt.Errorf("the class %q has no %s images; choose another class or part", d.Classes[label], part.words)
		case !seen[label]:
			chosen, seen[label] = append(chosen, members[label]), true
		}
	}
	return chosen, nil
}

// drawByTurns draws up to count images, one from each class in turn, and returns them class by class. If not every
// class gets a turn, those that do are drawn too.
func drawByTurns(classes [][]int, count, seed int) []int {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	order, quotas := random.Perm(len(classes)), make([]int, len(classes))
	for left := -1; count > 0 && count != left; {
		left = count
		for _, class := range order {
			if count > 0 && quotas[class] < len(classes[class]) {
				quotas[class], count = quotas[class]+1, count-1
			}
		}
	}
	var chosen []int
	for class, images := range classes {
		for _, i := range random.Perm(len(images))[:quotas[class]] {
			chosen = append(chosen, images[i])
		}
	}
	return chosen
}

// addVersions adds each chosen image to a table of pictures, and after it what training makes of it in each epoch.
func (d *dataValue) addVersions(c *cell, table tableBuilder, images *data.Images, chosen []int, versions int, preview runner.Preview) (err error) {
	preview.Places = slices.Sorted(slices.Values(chosen))
	if preview.Images = images.Pick(preview.Places); preview.Augment.Crop != (runner.Crop{}) {
		watch, done := c.watchData("preview")
		defer done()
		if preview.Images, err = watch.PartForCropping(preview.Images, images, model.Input{Shape: d.Shape()}); err != nil {
			return err
		}
	}
	if preview.Augment.Cutout > 0 {
		preview.Mean = d.Input().Mean
	}
	side := thumbnailSide(len(chosen) * (1 + versions))
	for _, image := range chosen {
		original, err := thumbnail(images, image, side)
		if err != nil {
			return err
		}
		heading := fmt.Sprintf("%s, image %d", d.Classes[images.Labels[image]], image)
		table.add(original, "", "Original", heading, images.Name(image))
		for epoch := range versions {
			pixels, err := preview.Pixels(slices.Index(preview.Places, image), epoch)
			if err != nil {
				return err
			}
			png, err := picture.Picture{Shape: preview.Shape, Pixels: pixels}.Thumbnail(side)
			if err = cmp.Or(err, c.ctx.Err()); err != nil {
				return err
			}
			table.add(string(png), "", fmt.Sprint("Epoch ", epoch+1), heading, images.Name(image))
		}
	}
	return nil
}
