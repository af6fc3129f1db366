package protocol

import (
	"bytes"
	"encoding/csv"
	"math"
	"strconv"
	"strings"
)

// CSV returns the table as a CSV file, with every digit. A missing number is an empty field, a picture is a data URL,
// and text is Inert.
func (t *Table) CSV() ([]byte, error) {
	var file bytes.Buffer
	writer, record := csv.NewWriter(&file), make([]string, len(t.Columns))
	for row := -1; row < t.Rows(); row++ {
		for i := range t.Columns {
			if c := &t.Columns[i]; row < 0 {
				record[i] = Inert(c.Name)
			} else {
				record[i] = c.csvField(row)
			}
		}
		if len(record) == 1 && record[0] == "" { // readers skip a blank line, which would lose the row
			writer.Flush()
			file.WriteString("\"\"\n")
		} else if err := writer.Write(record); err != nil {
			return nil, err
		}
	}
	writer.Flush()
	return file.Bytes(), writer.Error()
}

func (c *Column) csvField(row int) string {
	switch x := c.Number(row); {
	case c.Format == FormatText:
		return Inert(c.Cell(row))
	case c.Format == FormatPNG && row < len(c.Texts) && c.Texts[row] != "":
		return c.PictureURL(row)
	case math.IsNaN(x):
		return ""
	case x == math.Trunc(x) && math.Abs(x) < 1<<53:
		return strconv.FormatFloat(x, 'f', 0, 64)
	default:
		return strconv.FormatFloat(x, 'g', -1, 64)
	}
}

// Inert keeps a spreadsheet from reading text as a formula, by putting an apostrophe in front.
func Inert(text string) string {
	if strings.IndexAny(strings.TrimLeft(text, " \n"), "=+-@\t\r") == 0 {
		return "'" + text
	}
	return text
}
