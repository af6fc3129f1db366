package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"pith/backend/internal/model"
	"pith/internal/limit"
)

// dubheName matches the files of Dubhe's custom sets. Each is an object with data, a flat (C,H,W) row for each image,
// and label, a list. The training file also has shape.
var dubheName = regexp.MustCompile(`(?i)^(train|val|test)\.json$`)

func readJSON(f *Folder, only string) (*Source, error) {
	return f.readParts(f.claimed(only, dubheName.MatchString), f.one(func(name string) (*Part, error) {
		// The shape may be in the training file, so the result depends on both.
		names := []string{name}
		if train := f.Find("train.json"); train != "" && train != name {
			names = append(names, train)
		}
		return f.collectPart("json", names, func(c *collector, file File) error {
			if file != c.files[0] {
				return nil
			}
			return f.disk.readDubheJSON(c)
		})
	}))
}

// readDubheJSON takes two passes, because the labels and the shape may follow the data.
func (d *Disk) readDubheJSON(c *collector) error {
	file := c.files[0]
	labels, shape, count, err := d.surveyJSON(file)
	switch {
	case err != nil:
		return err
	case count == 0:
		return fmt.Errorf(`%s: %w: Dubhe's JSON is an object with "data", a row of pixels for each image, and "label"`, file.Name, errNoFormat)
	case labels == nil:
		return fmt.Errorf(`%s: %w; add a list called "label"`, file.Name, errUnlabelled)
	case count != len(labels):
		return fmt.Errorf("%s holds %d images, but %d labels", file.Name, count, len(labels))
	case shape.C == 0 && len(c.files) > 1:
		_, shape, _, _ = d.surveyJSON(c.files[1]) // without it, the shape is inferred and noted
	}
	c.rows = rows{shape: shape, planar: true}
	var values []float64
	n := 0
	return d.eachJSONItem(file, func(key string, item json.RawMessage) error {
		if key != "data" || n == len(labels) {
			return nil
		}
		n++
		name := fmt.Sprintf("%s, image %d", file.Name, n)
		if values = values[:0]; json.Unmarshal(item, &values) != nil || bytes.Contains(item, []byte("null")) {
			c.skip(name, "it is not a flat list of numbers")
			return c.full()
		}
		return c.addRow(name, labels[n-1], values)
	})
}

// surveyJSON returns all that a file holds but its pixels.
func (d *Disk) surveyJSON(file File) (labels []string, shape model.Shape, count int, err error) {
	var sides []int
	err = d.eachJSONItem(file, func(key string, item json.RawMessage) error {
		switch key {
		case "data":
			count++
		case "label", "labels":
			labels = append(labels, jsonLabel(item))
		case "shape":
			side, _ := parseNumber(jsonLabel(item)) // what is not a number makes a shape that is refused
			sides = append(sides, int(side))
		}
		if max(count, len(labels), len(sides)) > limit.Images {
			return errImages
		}
		return nil
	})
	if err == nil && sides != nil {
		shape, err = statedShape(sides)
		err = fileError(file.Name, err)
	}
	if err != nil {
		return nil, model.Shape{}, 0, err
	}
	return labels, shape, count, nil
}

// jsonLabel returns the text of a number or a string, which may be alone in a list, and otherwise nothing.
func jsonLabel(item json.RawMessage) string {
	var value any
	_ = json.Unmarshal(item, &value) // the decoder has checked it
	if list, ok := value.([]any); ok && len(list) == 1 {
		value = list[0]
	}
	switch value.(type) {
	case float64, string, bool:
		return className(fmt.Sprint(value))
	}
	return ""
}

// eachJSONItem visits the items of each list in an object, without holding a whole list in memory.
func (d *Disk) eachJSONItem(file File, visit func(key string, item json.RawMessage) error) error {
	return d.streamUnzipped(file, func(r io.Reader) (err error) {
		meter := &rowMeter{Reader: asText(r)}
		decoder := json.NewDecoder(meter)
		defer func() {
			if _, ok := errors.AsType[*json.SyntaxError](err); ok {
				err = fmt.Errorf("it is not valid JSON, in the item after byte %d: %w", decoder.InputOffset(), err)
			}
		}()
		if open, _ := decoder.Token(); open != json.Delim('{') {
			return fmt.Errorf("%w: it does not start as a JSON object does, with {", errNoFormat)
		}
		var key string
		var item json.RawMessage
		// Tokens alternate between keys and values at depth 1, and a list that is a value there has depth 2.
		for depth, isKey := 1, true; depth > 0; {
			meter.next()
			token, err := decoder.Token()
			if err != nil {
				return err
			}
			switch token {
			case json.Delim('{'), json.Delim('['):
				if depth++; depth > limit.DataDepth {
					return errDepth
				}
			case json.Delim('}'), json.Delim(']'):
				depth--
			}
			if text, ok := token.(string); ok && depth == 1 && isKey {
				key, isKey = text, false
			} else if depth == 1 {
				isKey = true
			}
			for token == json.Delim('[') && depth == 2 && decoder.More() {
				meter.next()
				if err := decoder.Decode(&item); err != nil {
					return err
				}
				if err := visit(key, item); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
